import {pad, style, widthOf, wrap} from '../style.ts';
import {lexBlocks} from './blocks.ts';
import {renderInline} from './inline.ts';

const gap = '  ';
const narrowestColumn = 10;

/** Takes room from the widest columns until the table fits. */
function fitWidths(widths: number[], columns: number): number[] | undefined {
	const total = (cap: number) => widths.reduce((sum, width) => sum + Math.min(width, cap) + gap.length, -gap.length);
	let cap = Math.min(columns, Math.max(...widths));
	while (total(cap) > columns) if (--cap < narrowestColumn) return undefined;
	return widths.map(width => Math.min(width, cap));
}

export function isTableStart(header: string, rule: string): boolean {
	return /^[\s|:-]+$/.test(rule) && lexBlocks([header, rule])[0]?.type === 'table';
}

/** Aligned columns, or where they cannot fit, one labelled line a cell. */
export function renderTable(lines: string[], columns: number): string[] {
	const [table, ...others] = lexBlocks(lines);
	if (table?.type !== 'table') return lines;
	// The lexer drops the cells beyond the header's, and ends a table at a line that starts another block.
	const dropsText = table.rows.some(
		(row, index) =>
			row
				.map(cell => cell.text)
				.join('')
				.replace(/[\s|\\]/g, '') !== lines[index + 2]?.replace(/[\s|\\]/g, ''),
	);
	if (others.length > 0 || dropsText) return lines;
	const header = table.header.map(cell => style.strong(renderInline(cell.text)));
	const body = table.rows.map(row => row.map(cell => renderInline(cell.text)));
	const natural = header.map((title, column) =>
		body.reduce((width, row) => Math.max(width, widthOf(row[column] ?? '')), widthOf(title) || 1),
	);
	const widths = fitWidths(natural, columns);
	if (!widths)
		return body
			.flatMap(row => [...row.flatMap((cell, column) => wrap(`${header[column]}: ${cell}`, columns)), ''])
			.slice(0, -1);
	const draw = (row: string[]) => {
		const cells = widths.map((width, column) =>
			wrap(row[column] ?? '', width).flatMap(part => wrap(part, width, true)),
		);
		const height = Math.max(...cells.map(cell => cell.length));
		return Array.from({length: height}, (_, line) =>
			widths
				.map((width, column) => pad(cells[column]?.[line] ?? '', width, table.align[column]))
				.join(gap)
				.trimEnd(),
		);
	};
	return [...draw(header), style.faint(widths.map(width => '─'.repeat(width)).join(gap)), ...body.flatMap(draw)];
}
