import {sha256} from '../base/text.ts';

/** Text that is read a part at a time, so that a large file never becomes one string, or one list of lines. */
export type Text = {length: number; lineBreak: string; slice(start: number, end: number): string};

export const asText = (text: string): Text => ({
	length: text.length,
	lineBreak: '\n',
	slice: (start, end) => text.slice(start, end),
});

export const partOf = (text: Text, from: number, to: number): Text => ({
	length: to - from,
	lineBreak: text.lineBreak,
	slice: (start, end) => text.slice(from + start, Math.min(from + end, to)),
});

export const blockSize = 32 * 1024;
/** Most searches end within a line, so they begin with a short step. */
const firstStep = 256;

/** Like a string's `indexOf`. */
export function indexIn(text: Omit<Text, 'lineBreak'>, wanted: string, from = 0): number {
	for (let [start, step] = [from, firstStep]; start < text.length; [start, step] = [start + step, blockSize]) {
		const index = text.slice(start, start + step + wanted.length - 1).indexOf(wanted);
		if (index !== -1) return start + index;
	}
	return -1;
}

/** Where the line that holds `position` starts. */
export function lineStartAt(text: Text, position: number): number {
	for (let [end, step] = [position, firstStep]; end > 0; [end, step] = [end - step, blockSize]) {
		const start = Math.max(0, end - step);
		const index = text.slice(start, end).lastIndexOf(text.lineBreak);
		if (index !== -1) return start + index + 1;
	}
	return 0;
}

/** Where the line that holds `position` ends, after its line break. */
export const lineEndAt = (text: Text, position: number): number =>
	indexIn(text, text.lineBreak, position) + 1 || text.length;

export function countBreaks(text: Text, from: number, to: number): number {
	const code = text.lineBreak.charCodeAt(0);
	let breaks = 0;
	for (let start = from; start < to; start += blockSize) {
		const part = text.slice(start, Math.min(start + blockSize, to));
		for (let index = 0; index < part.length; index++) if (part.charCodeAt(index) === code) breaks++;
	}
	return breaks;
}

export function splitLines(text: string, lineBreak = '\n'): string[] {
	const lines: string[] = [];
	for (let start = 0; start < text.length; ) {
		const end = text.indexOf(lineBreak, start) + 1 || text.length;
		lines.push(text.slice(start, end));
		start = end;
	}
	return lines;
}

/** Stands for a line that is too long to hold: it starts as the line does, and differs when the line does. */
function abridge(line: Text): string {
	let digest = '';
	for (let start = 0; start < line.length; start += blockSize)
		digest = sha256(Buffer.from(digest + line.slice(start, start + blockSize), 'utf16le'));
	const hasBreak = line.slice(line.length - 1, line.length) === line.lineBreak;
	return line.slice(0, blockSize) + digest + (hasBreak ? line.lineBreak : '');
}

/** Some whole lines, and where they start. */
export type Block = {start: number; content: string};

/** The length past which a line is abridged, unless a caller needs more. */
export const longLine = 2 ** 20;

export function* blocksOf(text: Text, maxLineLength = longLine): Generator<Block> {
	for (let start = 0; start < text.length; ) {
		const part = text.slice(start, start + blockSize);
		const whole = part.lastIndexOf(text.lineBreak) + 1;
		const end = whole > 0 ? start + whole : lineEndAt(text, start);
		if (whole > 0) yield {start, content: part.slice(0, whole)};
		else
			yield {start, content: end - start > maxLineLength ? abridge(partOf(text, start, end)) : text.slice(start, end)};
		start = end;
	}
}
