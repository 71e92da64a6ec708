import type {Display} from '../protocol/messages.ts';
import type {Secrets} from '../workspace/secrets.ts';

/** Screens and saved conversations get no more secrets than the model does. */
export function safeDisplay(display: Display | undefined, secrets: Secrets): Display | undefined {
	if (display?.kind !== 'diff') return display && {...display, text: secrets.mask(display.text)};
	return {
		...display,
		hunks: display.hunks.map(hunk => ({...hunk, lines: secrets.mask(hunk.lines.join('\n')).split('\n')})),
	};
}
