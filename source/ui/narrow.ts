import {withoutColour} from '../base/text.ts';

// ASCII, Latin letters, and the marks that Inkling draws with: each is one grapheme and one cell.
const narrow = /^[ -~\xa1-\xac\xae-\u017f\u2013-\u2027\u2039\u203a\u2190-\u2193\u2500-\u257f●✗❯↳]*$/;

/** The width of styled text, when it can be told without Unicode's tables. */
export function narrowWidth(text: string): number | undefined {
	const plain = withoutColour(text);
	return narrow.test(plain) ? plain.length : undefined;
}
