import type {Display, ResultMessage} from '../protocol/messages.ts';
import {clip} from '../protocol/text.ts';
import type {Secrets} from '../workspace/secrets.ts';

/** Screens and saved conversations get no more secrets than the model does. */
export function safeDisplay(display: Display | undefined, secrets: Secrets): Display | undefined {
	if (display?.kind !== 'diff') return display && {...display, text: secrets.mask(display.text)};
	return {
		...display,
		hunks: display.hunks.map(hunk => ({...hunk, lines: secrets.mask(hunk.lines.join('\n')).split('\n')})),
	};
}

export function safeResult(result: ResultMessage, secrets: Secrets, limit: number): ResultMessage {
	const display = safeDisplay(result.display, secrets);
	return {
		...result,
		text: clip(secrets.mask(result.text), limit),
		display: display?.kind === 'output' ? {...display, text: clip(display.text, limit)} : display,
	};
}
