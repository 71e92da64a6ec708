import {printable} from '../../protocol/text.ts';
import {widthOf} from '../style.ts';
import {type Buffer, graphemesOf} from './buffer.ts';

type Cell = {offset: number; shown: string; width: number};
type Row = {cells: Cell[]; end: number};

/** Breaks after a space where it can, and else between characters. */
function rowsOf(text: string, columns: number): Row[] {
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
	{text, cursor}: Buffer,
	columns: number,
	height: number,
): {rows: string[]; x: number; y: number; top: number} {
	const rows = rowsOf(text, columns);
	const y = rows.findIndex(row => cursor <= row.end);
	const top = Math.max(0, Math.min(y - (height >> 1), rows.length - height));
	const shown = rows.slice(top, top + height).map(row => row.cells.map(cell => cell.shown).join(''));
	return {rows: shown, x: columnOf(rows[y], cursor), y: y - top, top};
}

/** The place one row up or down, if there is such a row. */
export function verticalMove({text, cursor}: Buffer, columns: number, direction: 1 | -1): number | undefined {
	const rows = rowsOf(text, columns);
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
