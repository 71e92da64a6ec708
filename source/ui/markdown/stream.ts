import {head, printable, tail} from '../../base/text.ts';
import {hasColour, style} from '../style.ts';
import {highlighter} from './highlight.ts';
import {isTableStart, renderProse, renderTable, settledPart} from './prose.ts';

const fenceLine = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([^\s]*)/;
// A paragraph is laid out again as it grows, so a longer one is taken in parts.
const maxParagraphLength = 3000;

type Fence = {marker: string; indent: number; paint(line: string): string};

/**
 * Renders markdown as it arrives. A row is given out once, as soon as no later text can change it, and any
 * chunking gives the same rows. Code is given out line by line, with no gutter and no wrapping.
 */
export class MarkdownStream {
	readonly #columns: () => number;
	#rows: string[] = [];
	#line = '';
	/** Rows of the unfinished line that have been given out, and the width they were laid out at. */
	#given?: {rows: number; columns: number};
	#fence?: Fence;
	#table: string[] = [];
	#owesGap = false;
	#hasRows = false;

	constructor(columns: () => number) {
		this.#columns = columns;
	}

	/** Returns the rows that are now finished. */
	push(text: string): string[] {
		for (const [index, piece] of text.split('\n').entries()) {
			if (index > 0) this.#endLine();
			this.#line += piece;
			this.#splitLongParagraph();
		}
		this.#giveSettledRows();
		return this.#rows.splice(0);
	}

	end(): string[] {
		if (this.#line) this.#endLine();
		this.#endTable();
		return this.#rows.splice(0);
	}

	/** How the unfinished end looks for now. */
	preview(): string[] {
		const line = printable(tail(this.#line.replace(/\r$/, ''), maxParagraphLength));
		if (/^\s*[`~]{1,3}\w*$/.test(line)) return [];
		const gap = this.#owesGap ? [''] : [];
		if (this.#fence) return line ? [line] : [];
		if (this.#table.length > 0)
			return [...gap, ...[...this.#table.slice(-20), line].filter(Boolean).map(row => style.faint(head(row, 500)))];
		return line.trim()
			? [...gap, ...renderProse(line, this.#given?.columns ?? this.#columns()).slice(this.#given?.rows)]
			: [];
	}

	#splitLongParagraph(): void {
		while (this.#line.length > maxParagraphLength && !this.#fence) {
			const cut = head(
				this.#line,
				this.#line.lastIndexOf(' ', maxParagraphLength - 1) + 1 || maxParagraphLength,
			).length;
			const rest = this.#line.slice(cut);
			this.#line = this.#line.slice(0, cut);
			this.#endLine();
			this.#line = rest;
		}
	}

	#giveSettledRows(): void {
		const columns = this.#given?.columns ?? this.#columns();
		if (this.#line.length <= columns || this.#fence || this.#table.length > 0 || /^\s*(\||```|~~~)/.test(this.#line))
			return;
		// The last two rows may still trade words.
		const rows = renderProse(settledPart(printable(this.#line)), columns).slice(0, -2);
		if (rows.length <= (this.#given?.rows ?? 0)) return;
		this.#add(rows.slice(this.#given?.rows));
		this.#given = {rows: rows.length, columns};
	}

	#endLine(): void {
		const line = printable(this.#line.replace(/\r$/, ''));
		const given = this.#given;
		[this.#line, this.#given] = ['', undefined];
		if (this.#fence) this.#addCode(line, this.#fence);
		else if (given) this.#add(renderProse(line, given.columns).slice(given.rows));
		else if (!this.#joinsTable(line)) this.#addText(line);
	}

	#addText(line: string): void {
		const [, indent = '', marker, language = ''] = fenceLine.exec(line) ?? [];
		if (marker) {
			this.#fence = {marker, indent: indent.length, paint: highlighter(language.toLowerCase())};
			this.#owesGap = this.#hasRows;
			if (!hasColour()) this.#add([line.trim()]);
		} else if (line.trim()) this.#add(renderProse(line, this.#columns()));
		else this.#owesGap = this.#hasRows;
	}

	#addCode(line: string, {marker, indent, paint}: Fence): void {
		const lead = line.length - line.trimStart().length;
		if (line.trim().startsWith(marker) && /^(`+|~+)$/.test(line.trim()) && lead < indent + 4) {
			if (!hasColour()) this.#add([line.trim()]);
			this.#fence = undefined;
			this.#owesGap = this.#hasRows;
		} else this.#add([paint(line.slice(Math.min(indent, lead)))]);
	}

	/** A table waits for its last row, since that may set the width of a column. */
	#joinsTable(line: string): boolean {
		const [header, rule] = this.#table;
		const continues = header !== undefined && (rule === undefined ? isTableStart(header, line) : line.includes('|'));
		if (!continues) this.#endTable();
		const starts =
			/^\s*\|/.test(line) || (line.includes(' | ') && line.length <= this.#columns() && !fenceLine.test(line));
		if (continues || starts) this.#table.push(line);
		return continues || starts;
	}

	#endTable(): void {
		const lines = this.#table.splice(0);
		if (lines.length > 1) this.#add(renderTable(lines, this.#columns()));
		else if (lines[0]) this.#add(renderProse(lines[0], this.#columns()));
	}

	#add(rows: string[]): void {
		if (this.#owesGap) this.#rows.push('');
		for (const row of rows) this.#rows.push(row);
		[this.#owesGap, this.#hasRows] = [false, true];
	}
}
