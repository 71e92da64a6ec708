import {diffArrays} from 'diff';
import type {Display, Hunk} from '../base/messages.ts';
import {head} from '../base/text.ts';
import {
	asText,
	type Block,
	blockSize,
	blocksOf,
	countBreaks,
	lineEndAt,
	lineStartAt,
	partOf,
	splitLines,
	type Text,
} from './lines.ts';
import type {TextFile} from './textFile.ts';

type LineRun = {kind: ' ' | '-' | '+'; lines: string[]};

// The search is quadratic in the number of changed lines.
const fullEditLength = 1000;
const quickEditLength = 50;
const contextLines = 2;
const shownLineLimit = 5000;
const shownLineLength = 2000;

function shortestDiff(before: string[], after: string[], maxEditLength: number): LineRun[] | undefined {
	return diffArrays(before, after, {maxEditLength})?.map(({added, removed, value}) => ({
		kind: added ? '+' : removed ? '-' : ' ',
		lines: value,
	}));
}

/** For heavy rewrites: keeps, in one pass, each old line that next turns up unchanged and only once. */
function alignUniqueLines(before: string[], after: string[]): LineRun[] {
	const positions = new Map<string, number>();
	for (const [index, line] of before.entries()) positions.set(line, positions.has(line) ? -1 : index);
	const runs: LineRun[] = [];
	let [oldNext, newNext] = [0, 0];
	const addGap = (oldEnd: number, newEnd: number) =>
		runs.push(...diffBetweenCommonEnds(before.slice(oldNext, oldEnd), after.slice(newNext, newEnd), replaceWhole));
	for (const [index, line] of after.entries()) {
		const position = positions.get(line) ?? -1;
		if (position < oldNext) continue;
		addGap(position, index);
		runs.push({kind: ' ', lines: [line]});
		[oldNext, newNext] = [position + 1, index + 1];
	}
	addGap(before.length, after.length);
	return runs;
}

function replaceWhole(before: string[], after: string[]): LineRun[] {
	return [
		{kind: '-', lines: before},
		{kind: '+', lines: after},
	];
}

function diffBetweenCommonEnds(before: string[], after: string[], compare: typeof replaceWhole): LineRun[] {
	const shorter = Math.min(before.length, after.length);
	let [start, end] = [0, 0];
	while (start < shorter && before[start] === after[start]) start++;
	while (end < shorter - start && before.at(-1 - end) === after.at(-1 - end)) end++;
	const middle = compare(before.slice(start, before.length - end), after.slice(start, after.length - end));
	const same = (lines: string[]): LineRun => ({kind: ' ', lines});
	return [same(before.slice(0, start)), ...middle, same(before.slice(before.length - end))].filter(
		run => run.lines.length > 0,
	);
}

export function diffLines(before: string[], after: string[], maxEditLength = fullEditLength): LineRun[] {
	return diffBetweenCommonEnds(before, after, (oldLines, newLines) => {
		if (oldLines.length === 0 || newLines.length === 0) return replaceWhole(oldLines, newLines);
		return shortestDiff(oldLines, newLines, maxEditLength) ?? alignUniqueLines(oldLines, newLines);
	});
}

const windowLines = 20_000;
const windowLength = 2 ** 20;

type WindowOptions = {
	/** See `blocksOf`. */
	maxLineLength?: number;
	/** What each line of a block is compared as, if not as itself. */
	keysOf?(block: string): string[];
};

/** The next lines of a text that a diff has yet to account for. */
export class LineWindow {
	/** How much of the text has not been taken. */
	remaining: number;
	#lines: string[] = [];
	#keys: string[] = [];
	#taken = 0;
	/** The length of the lines that were read and not yet taken. */
	#waiting = 0;
	#next: IteratorResult<Block>;
	readonly #blocks: Iterator<Block>;
	readonly #lineBreak: string;
	readonly #keysOf: WindowOptions['keysOf'];

	constructor(text: Text, {maxLineLength, keysOf}: WindowOptions = {}) {
		this.remaining = text.length;
		this.#blocks = blocksOf(text, maxLineLength);
		this.#next = this.#blocks.next();
		this.#lineBreak = text.lineBreak;
		this.#keysOf = keysOf;
	}

	get reachesEnd(): boolean {
		return this.#next.done === true;
	}

	get lineCount(): number {
		return this.#lines.length - this.#taken;
	}

	/** Moves past what was taken, and gives the lines to compare. */
	advance(): string[] {
		this.#lines = this.#lines.slice(this.#taken);
		this.#keys = this.#keys.slice(this.#taken);
		this.#taken = 0;
		while (!this.#next.done && this.#lines.length < windowLines && this.#waiting < windowLength) {
			const {content} = this.#next.value;
			this.#lines = this.#lines.concat(splitLines(content, this.#lineBreak));
			if (this.#keysOf) this.#keys = this.#keys.concat(this.#keysOf(content));
			this.#waiting += content.length;
			this.#next = this.#blocks.next();
		}
		return this.#keysOf ? this.#keys : this.#lines;
	}

	take(count: number): string[] {
		const lines = this.#lines.slice(this.#taken, this.#taken + count);
		const length = lines.reduce((sum, line) => sum + line.length, 0);
		this.#taken += lines.length;
		this.#waiting -= length;
		this.remaining -= length;
		return lines;
	}
}

/** Two windows may end alike by chance, but not for this long. */
const minSharedEnd = 4096;

/** Leaves out what follows the last common line, since that may yet match lines that are further on. */
function settledRuns(runs: LineRun[]): LineRun[] {
	const isChance = (run: LineRun) => run === runs.at(-1) && run.lines.join('').length < minSharedEnd;
	return runs.slice(0, runs.findLastIndex(run => run.kind === ' ' && !isChance(run)) + 1);
}

/** A diff in bounded memory. It is that of `diffLines` for texts that fit a window, and may be longer for others. */
export function* diffWindows(before: LineWindow, after: LineWindow): Generator<LineRun> {
	const take = (kind: LineRun['kind'], count: number): LineRun => {
		if (kind === ' ') after.take(count);
		return {kind, lines: (kind === '+' ? after : before).take(count)};
	};
	for (let maxEditLength = fullEditLength; ; maxEditLength = quickEditLength) {
		const [oldKeys, newKeys] = [before.advance(), after.advance()];
		const runs = diffLines(oldKeys, newKeys, maxEditLength);
		const isLast = before.reachesEnd && after.reachesEnd;
		for (const {kind, lines} of isLast ? runs : settledRuns(runs)) yield take(kind, lines.length);
		if (isLast) return;
		if (before.lineCount < 0.75 * oldKeys.length || after.lineCount < 0.75 * newKeys.length) continue;
		// With little in common, the side that has more left is taken to hold the lines that the other lacks.
		const removes = after.lineCount === 0 || before.remaining >= after.remaining;
		const {lineCount} = removes ? before : after;
		if (lineCount > 0) yield take(removes ? '-' : '+', Math.ceil(lineCount / 2));
	}
}

type DiffDisplay = Extract<Display, {kind: 'diff'}>;

/** The counts stay true when the hunks are cut. */
function displayRuns(
	file: string,
	runs: Iterable<LineRun>,
	firstLine = 1,
	decode = (line: string) => line,
): DiffDisplay {
	const hunks: Hunk[] = [];
	let [oldLine, newLine, added, removed, shown] = [firstLine, firstLine, 0, 0, 0];
	let open: Hunk | undefined;
	let unchanged: string[] = [];
	const show = (hunk: Hunk, kind: string, lines: string[]) => {
		for (const line of lines.slice(0, Math.max(0, shownLineLimit - shown))) {
			const text = decode(line).replace(/\r?\n$/, '');
			hunk.lines.push(kind + (text.length > shownLineLength ? `${head(text, shownLineLength)}…` : text));
		}
		shown += lines.length;
	};
	for (const {kind, lines} of runs) {
		if (kind === ' ') {
			unchanged = unchanged.concat(lines);
			// Only the ends of a long stretch are shown.
			unchanged.splice(contextLines + 1, unchanged.length - 2 * contextLines - 1);
		} else {
			if (!open || unchanged.length > 2 * contextLines) {
				if (open) show(open, ' ', unchanged.slice(0, contextLines));
				unchanged = unchanged.slice(-contextLines);
				open = {oldStart: oldLine - unchanged.length, newStart: newLine - unchanged.length, lines: []};
				if (shown < shownLineLimit) hunks.push(open);
			}
			show(open, ' ', unchanged);
			show(open, kind, lines);
			unchanged = [];
		}
		if (kind !== '+') oldLine += lines.length;
		if (kind !== '-') newLine += lines.length;
		if (kind === '+') added += lines.length;
		if (kind === '-') removed += lines.length;
	}
	if (open) show(open, ' ', unchanged.slice(0, contextLines));
	return {kind: 'diff', file, hunks, added, removed};
}

/** `before` and `after` are lists of lines with their endings. */
export function diffDisplay(file: string, before: string[], after: string[]): DiffDisplay {
	return displayRuns(file, diffLines(before, after));
}

/** How many units two texts share, up to `limit`. `read` gives a text's units between two distances from one end. */
function sharedLength(
	texts: [Text, Text],
	limit: number,
	read: (text: Text, near: number, far: number) => string,
): number {
	let shared = 0;
	for (let step = blockSize; step >= 1 && shared < limit; ) {
		const far = Math.min(shared + step, limit);
		if (read(texts[0], shared, far) === read(texts[1], shared, far)) shared = far;
		else step >>= 1;
	}
	return shared;
}

/** The lines from the first that differs to the last, with their context. */
export function changedParts(before: Text, after: Text): {start: number; before: Text; after: Text} {
	if (before.lineBreak !== after.lineBreak) return {start: 0, before, after};
	const shorter = Math.min(before.length, after.length);
	let start = lineStartAt(
		before,
		sharedLength([before, after], shorter, (text, near, far) => text.slice(near, far)),
	);
	const sharedEnd = sharedLength([before, after], shorter - start, (text, near, far) =>
		text.slice(text.length - far, text.length - near),
	);
	let end = lineEndAt(before, before.length - sharedEnd);
	for (let line = 0; line < contextLines; line++)
		[start, end] = [lineStartAt(before, start - 1), lineEndAt(before, end)];
	return {start, before: partOf(before, start, end), after: partOf(after, start, end + after.length - before.length)};
}

/** Like `diffDisplay`, for files of any size. One that is missing, or not text, has no lines. */
export function diffFiles(label: string, oldFile: TextFile | undefined, newFile: TextFile | undefined): DiffDisplay {
	const {start, before, after} = changedParts(oldFile ?? asText(''), newFile ?? asText(''));
	const runs = diffWindows(new LineWindow(before), new LineWindow(after));
	return displayRuns(
		label,
		runs,
		oldFile ? countBreaks(oldFile, 0, start) + 1 : 1,
		(oldFile ?? newFile)?.encoding.decode,
	);
}
