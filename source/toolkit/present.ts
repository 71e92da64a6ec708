import type {Display, ResultMessage} from '../protocol/messages.ts';
import {clip} from '../protocol/text.ts';
import type {Secrets} from '../workspace/secrets.ts';
import type {Workspace} from '../workspace/workspace.ts';

/** Screens and saved conversations get no more secrets than the model does. */
export function safeDisplay(display: Display | undefined, secrets: Secrets): Display | undefined {
	if (display?.kind !== 'diff') return display && {...display, text: secrets.mask(display.text)};
	return {
		...display,
		hunks: display.hunks.map(hunk => ({...hunk, lines: secrets.mask(hunk.lines.join('\n')).split('\n')})),
	};
}

export function safeResult(result: ResultMessage, {secrets, sightings}: Workspace, limit: number): ResultMessage {
	const text = secrets.mask(result.text);
	const display = safeDisplay(result.display, secrets);
	return {
		...result,
		text: clip(text, limit),
		saw: result.saw && text.length > limit ? sightings.doubt(result.saw) : result.saw,
		display: display?.kind === 'output' ? {...display, text: clip(display.text, limit)} : display,
	};
}
