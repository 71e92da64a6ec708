import type {Display} from '../protocol/messages.ts';
import {clip} from '../protocol/text.ts';
import type {Secrets} from '../workspace/secrets.ts';
import {resultLimit} from './tool.ts';

/** Screens and saved conversations get no more secrets, or bulk, than the model does. */
export function safeDisplay(display: Display | undefined, secrets: Secrets): Display | undefined {
	if (display?.kind !== 'diff') return display && {...display, text: clip(secrets.mask(display.text), resultLimit)};
	return {
		...display,
		hunks: display.hunks.map(hunk => ({...hunk, lines: secrets.mask(hunk.lines.join('\n')).split('\n')})),
	};
}
