import {common, createLowlight} from 'lowlight';
import {head, printable, tail} from '../../base/text.ts';
import {hasColour, style} from '../style.ts';
import {isTableStart, renderProse, renderTable, settledPart} from './prose.ts';

type SyntaxNode = ReturnType<ReturnType<typeof createLowlight>['highlight']>['children'][number];
type Paint = (text: string) => string;

const maxHighlightedLength = 1000;

const paints: Record<string, Paint> = {
	...Object.fromEntries(['keyword', 'selector-tag', 'name', 'meta', 'section'].map(kind => [kind, style.notable])),
	...Object.fromEntries(['string', 'regexp', 'addition'].map(kind => [kind, style.good])),
	...Object.fromEntries(
		['number', 'literal', 'type', 'built_in', 'attr', 'attribute'].map(kind => [kind, style.accent]),
	),
	comment: style.faint,
	deletion: style.bad,
};

let lowlight: ReturnType<typeof createLowlight> | undefined;

function* piecesOf(nodes: SyntaxNode[], kind = ''): Generator<{text: string; kind: string}> {
	for (const node of nodes) {
		if (node.type === 'text') yield {text: node.value, kind};
		if (node.type !== 'element') continue;
		const own = String(node.properties.className).replace(/^hljs-|,.*/g, '');
		yield* piecesOf(node.children, kind === 'comment' ? kind : own);
	}
}

/** Colours the lines of one code block as they come, in time that does not grow with the block. */
function highlighter(language: string): Paint {
	if (!language || !hasColour()) return line => line;
	lowlight ??= createLowlight(common);
	const engine = lowlight;
	if (!engine.registered(language)) return line => line;
	// The line that opened a comment or string which is still open. It is all the context that a line needs.
	let opener = '';
	return line => {
		if (line.length > maxHighlightedLength || !line.trim()) return line;
		const mayStayOpen = opener !== '' || /\/\*|`|"""|'''|<!--/.test(line);
		let [position, painted, lastKind] = [-opener.length, '', ''];
		for (const {text, kind} of piecesOf(
			engine.highlight(language, opener + line + (mayStayOpen ? '\nx' : '')).children,
		)) {
			const part = text.slice(Math.max(0, -position), Math.max(0, line.length - position));
			painted += part && (paints[kind]?.(part) ?? part);
			position += text.length;
			lastKind = kind;
		}
		const isOpen = mayStayOpen && (lastKind === 'comment' || lastKind === 'string');
		opener = isOpen ? opener || `${line}\n` : '';
		return painted;
	};
}

const fenceLine = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([^\s]*)/;
// A paragraph is laid out again as it grows, so a longer one is taken in parts.
const maxParagraphLength = 3000;

type Fence = {marker: string; indent: number; paint: Paint};

/**
 * Renders markdown as it arrives. A row is given out once, as soon as no later text can change it, and any
 * chunking gives the same rows. Code is given out line by line, with no gutter and no wrapping.
 */
export class MarkdownStream {
	readonly #columns: () => number;
	#rows: string[] = [];
	#line = '';
	/** Rows of the unfinished line that have been given out, and the width they were laid out at. */
	#emitted?: {rows: number; columns: number};
	#fence?: Fence;
	#table: string[] = [];
	#needsGap = false;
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
		this.#emitSettledRows();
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
		const gap = this.#needsGap ? [''] : [];
		if (this.#fence) return line ? [line] : [];
		if (this.#table.length > 0)
			return [...gap, ...[...this.#table.slice(-20), line].filter(Boolean).map(row => style.faint(head(row, 500)))];
		return line.trim()
			? [...gap, ...renderProse(line, this.#emitted?.columns ?? this.#columns()).slice(this.#emitted?.rows)]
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

	#emitSettledRows(): void {
		const columns = this.#emitted?.columns ?? this.#columns();
		if (this.#line.length <= columns || this.#fence || this.#table.length > 0 || /^\s*(\||```|~~~)/.test(this.#line))
			return;
		// The last two rows may still trade words.
		const rows = renderProse(settledPart(printable(this.#line)), columns).slice(0, -2);
		if (rows.length <= (this.#emitted?.rows ?? 0)) return;
		this.#add(rows.slice(this.#emitted?.rows));
		this.#emitted = {rows: rows.length, columns};
	}

	#endLine(): void {
		const line = printable(this.#line.replace(/\r$/, ''));
		const emitted = this.#emitted;
		[this.#line, this.#emitted] = ['', undefined];
		if (this.#fence) this.#addCode(line, this.#fence);
		else if (emitted) this.#add(renderProse(line, emitted.columns).slice(emitted.rows));
		else if (!this.#joinsTable(line)) this.#addText(line);
	}

	#addText(line: string): void {
		const [, indent = '', marker, language = ''] = fenceLine.exec(line) ?? [];
		if (marker) {
			this.#fence = {marker, indent: indent.length, paint: highlighter(language.toLowerCase())};
			this.#needsGap = this.#hasRows;
			if (!hasColour()) this.#add([line.trim()]);
		} else if (line.trim()) this.#add(renderProse(line, this.#columns()));
		else this.#needsGap = this.#hasRows;
	}

	#addCode(line: string, {marker, indent, paint}: Fence): void {
		const lead = line.length - line.trimStart().length;
		if (line.trim().startsWith(marker) && /^(`+|~+)$/.test(line.trim()) && lead < indent + 4) {
			if (!hasColour()) this.#add([line.trim()]);
			this.#fence = undefined;
			this.#needsGap = this.#hasRows;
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
		if (this.#needsGap) this.#rows.push('');
		for (const row of rows) this.#rows.push(row);
		[this.#needsGap, this.#hasRows] = [false, true];
	}
}
