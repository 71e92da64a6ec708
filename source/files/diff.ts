import {diffArrays} from 'diff';
import type {Display, Hunk} from '../base/messages.ts';
import {head} from '../base/text.ts';

type LineRun = {kind: ' ' | '-' | '+'; lines: string[]};

// The search is quadratic in the number of changed lines.
const maxEditLength = 1000;
const contextLines = 2;
const shownLineLimit = 5000;
const shownLineLength = 2000;

function shortestDiff(before: string[], after: string[]): LineRun[] | undefined {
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

export function diffLines(before: string[], after: string[]): LineRun[] {
	return diffBetweenCommonEnds(before, after, (oldLines, newLines) => {
		if (oldLines.length === 0 || newLines.length === 0) return replaceWhole(oldLines, newLines);
		return shortestDiff(oldLines, newLines) ?? alignUniqueLines(oldLines, newLines);
	});
}

/** `before` and `after` are lists of lines with their endings. The counts stay true when the hunks are cut. */
export function diffDisplay(file: string, before: string[], after: string[]): Extract<Display, {kind: 'diff'}> {
	const hunks: Hunk[] = [];
	let [oldLine, newLine, added, removed, shown] = [1, 1, 0, 0, 0];
	let open: Hunk | undefined;
	let unchanged: string[] = [];
	const show = (hunk: Hunk, kind: string, lines: string[]) => {
		for (const line of lines.slice(0, Math.max(0, shownLineLimit - shown))) {
			const text = line.replace(/\r?\n$/, '');
			hunk.lines.push(kind + (text.length > shownLineLength ? `${head(text, shownLineLength)}…` : text));
		}
		shown += lines.length;
	};
	for (const {kind, lines} of diffLines(before, after)) {
		if (kind === ' ') {
			unchanged = unchanged.length > 0 ? unchanged.concat(lines) : lines;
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
