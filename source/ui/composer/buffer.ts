/** Text with a cursor. Every operation is pure, and moves by whole characters as the user sees them. */
export type Buffer = {text: string; cursor: number};

export const bufferOf = (text: string): Buffer => ({text, cursor: text.length});

export const chipPattern = /\[pasted #\d+, \d+ \w+\]/g;

let segmenter: Intl.Segmenter | undefined;

export function graphemesOf(text: string): string[] {
	if (/^[\t -~]*$/.test(text)) return [...text];
	segmenter ??= new Intl.Segmenter();
	return Array.from(segmenter.segment(text), ({segment}) => segment);
}

// Longer than any one character or chip.
const reach = 64;

export function before({text, cursor}: Buffer): number {
	const near = text.slice(Math.max(0, cursor - reach), cursor);
	const chip = near.match(chipPattern)?.find(found => near.endsWith(found));
	return cursor - (chip ?? graphemesOf(near).at(-1) ?? '').length;
}

export function after({text, cursor}: Buffer): number {
	const near = text.slice(cursor, cursor + reach);
	const chip = near.match(chipPattern)?.find(found => near.startsWith(found));
	return cursor + (chip ?? graphemesOf(near)[0] ?? '').length;
}

export const lineStart = ({text, cursor}: Buffer) => (cursor === 0 ? 0 : text.lastIndexOf('\n', cursor - 1) + 1);

export const lineEnd = ({text, cursor}: Buffer) => (text.indexOf('\n', cursor) + 1 || text.length + 1) - 1;

const wordCharacter = /[\p{L}\p{N}\p{M}]/u;

/** Passes what is not `inWord`, then what is, one character at a time. */
function overWord(buffer: Buffer, step: typeof before, inWord: RegExp): number {
	let {cursor} = buffer;
	for (const wanted of [false, true]) {
		for (let next = step({...buffer, cursor}); next !== cursor; next = step({...buffer, cursor})) {
			if (inWord.test(buffer.text.slice(Math.min(cursor, next), Math.max(cursor, next))) !== wanted) break;
			cursor = next;
		}
	}
	return cursor;
}

export const wordStart = (buffer: Buffer) => overWord(buffer, before, wordCharacter);
export const wordEnd = (buffer: Buffer) => overWord(buffer, after, wordCharacter);
export const spacedWordStart = (buffer: Buffer) => overWord(buffer, before, /\S/);

/** Replaces what lies between the cursor and `to`. */
export function splice({text, cursor}: Buffer, to: number, inserted = ''): Buffer {
	const [start, end] = [Math.min(cursor, to), Math.max(cursor, to)];
	return {text: text.slice(0, start) + inserted + text.slice(end), cursor: start + inserted.length};
}
