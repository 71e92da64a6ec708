import {printable} from '../../base/text.ts';
import {widthOf} from '../style.ts';

/** Text with a cursor. Every operation is pure, and moves by whole characters as the user sees them. */
export type TextBuffer = {text: string; cursor: number};

export const bufferOf = (text: string): TextBuffer => ({text, cursor: text.length});

export const chipPattern = /\[pasted #\d+, \d+ \w+\]/g;

let segmenter: Intl.Segmenter | undefined;

export function graphemesOf(text: string): string[] {
	if (/^[\t -~]*$/.test(text)) return [...text];
	segmenter ??= new Intl.Segmenter();
	return Array.from(segmenter.segment(text), ({segment}) => segment);
}

// Longer than any one character or chip.
const reach = 64;

export function previousCharacter({text, cursor}: TextBuffer): number {
	const near = text.slice(Math.max(0, cursor - reach), cursor);
	const chip = near.match(chipPattern)?.find(found => near.endsWith(found));
	return cursor - (chip ?? graphemesOf(near).at(-1) ?? '').length;
}

export function nextCharacter({text, cursor}: TextBuffer): number {
	const near = text.slice(cursor, cursor + reach);
	const chip = near.match(chipPattern)?.find(found => near.startsWith(found));
	return cursor + (chip ?? graphemesOf(near)[0] ?? '').length;
}

export const lineStart = ({text, cursor}: TextBuffer) => (cursor === 0 ? 0 : text.lastIndexOf('\n', cursor - 1) + 1);

export const lineEnd = ({text, cursor}: TextBuffer) => (text.indexOf('\n', cursor) + 1 || text.length + 1) - 1;

const wordCharacter = /[\p{L}\p{N}\p{M}]/u;

/** Passes what is not `inWord`, then what is, one character at a time. */
function overWord(buffer: TextBuffer, step: typeof previousCharacter, inWord: RegExp): number {
	let {cursor} = buffer;
	for (const wanted of [false, true]) {
		for (let next = step({...buffer, cursor}); next !== cursor; next = step({...buffer, cursor})) {
			if (inWord.test(buffer.text.slice(Math.min(cursor, next), Math.max(cursor, next))) !== wanted) break;
			cursor = next;
		}
	}
	return cursor;
}

export const wordStart = (buffer: TextBuffer) => overWord(buffer, previousCharacter, wordCharacter);
export const wordEnd = (buffer: TextBuffer) => overWord(buffer, nextCharacter, wordCharacter);
export const spacedWordStart = (buffer: TextBuffer) => overWord(buffer, previousCharacter, /\S/);

/** Replaces what lies between the cursor and `to`. */
export function splice({text, cursor}: TextBuffer, to: number, inserted = ''): TextBuffer {
	const [start, end] = [Math.min(cursor, to), Math.max(cursor, to)];
	return {text: text.slice(0, start) + inserted + text.slice(end), cursor: start + inserted.length};
}

type Cell = {offset: number; shown: string; width: number};
type Row = {cells: Cell[]; end: number};

/** Breaks after a space where it can, and else between characters. */
function wrapRows(text: string, columns: number): Row[] {
	const rows: Row[] = [];
	let offset = 0;
	for (const line of text.split('\n')) {
		let [cells, used]: [Cell[], number] = [[], 0];
		for (const character of graphemesOf(line)) {
			const shown = character === '\t' ? '  ' : printable(character);
			const width = widthOf(shown);
			if (used + width > columns && cells.length > 0) {
				const carried = cells.splice(cells.findLastIndex(cell => cell.shown === ' ') + 1 || cells.length);
				rows.push({cells, end: (carried[0]?.offset ?? offset) - 1});
				[cells, used] = [carried, carried.reduce((sum, cell) => sum + cell.width, 0)];
			}
			cells.push({offset, shown, width});
			used += width;
			offset += character.length;
		}
		rows.push({cells, end: offset++});
	}
	return rows;
}

const columnOf = (row: Row | undefined, cursor: number) =>
	row?.cells.reduce((sum, cell) => sum + (cell.offset < cursor ? cell.width : 0), 0) ?? 0;

/** At most `height` rows around the cursor, and the cursor's cell among them. */
export function layOut(
	{text, cursor}: TextBuffer,
	columns: number,
	height: number,
): {rows: string[]; x: number; y: number; top: number} {
	const rows = wrapRows(text, columns);
	const y = rows.findIndex(row => cursor <= row.end);
	const top = Math.max(0, Math.min(y - (height >> 1), rows.length - height));
	const shown = rows.slice(top, top + height).map(row => row.cells.map(cell => cell.shown).join(''));
	return {rows: shown, x: columnOf(rows[y], cursor), y: y - top, top};
}

/** The place one row up or down, if there is such a row. */
export function verticalMove({text, cursor}: TextBuffer, columns: number, direction: 1 | -1): number | undefined {
	const rows = wrapRows(text, columns);
	const y = rows.findIndex(row => cursor <= row.end);
	const [target, x] = [rows[y + direction], columnOf(rows[y], cursor)];
	if (!target) return undefined;
	const last = target.cells.at(-1);
	const end =
		last && last.offset <= target.end && text[target.end] !== '\n' && target.end < text.length
			? last.offset
			: target.end;
	return target.cells.find(cell => columnOf(target, cell.offset) >= x)?.offset ?? end;
}
