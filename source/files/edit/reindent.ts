import {diffLines} from '../diff.ts';

const indentOf = (line: string) => line.slice(0, line.length - line.trimStart().length);
const indentsOf = (lines: string[]) => lines.filter(line => line.trim()).map(indentOf);

/** The commonest step by which a line is indented beyond the one before. */
function indentStep(lines: string[]): string | undefined {
	const counts = new Map<string, number>();
	let previous: string | undefined;
	for (const indent of indentsOf(lines)) {
		const step = previous !== undefined && indent.startsWith(previous) ? indent.slice(previous.length) : '';
		// One space is the inside of a block comment.
		if (step && step !== ' ') counts.set(step, (counts.get(step) ?? 0) + 1);
		previous = indent;
	}
	return [...counts].sort((one, other) => other[1] - one[1])[0]?.[0];
}

type Replacement = {
	/** The lines as the model quoted them, and as the file has them, pair by pair. */
	quoted: string[];
	actual: string[];
	wanted: string[];
	/** Nearby lines of the file, to learn its step from. */
	around: string[];
};

/** The wanted lines in the file's own indentation. Lines that the model left alone stay exactly as they are. */
export function reindent({quoted, actual, wanted, around}: Replacement): string[] {
	const pairs = quoted.flatMap((line, index) =>
		line.trim() ? [{index, from: indentOf(line), to: indentOf(actual[index] ?? '')}] : [],
	);
	const isFaithful = pairs.every(({from, to}) => from === to);
	const usesTabs = (lines: string[]) => indentsOf(lines).some(indent => indent.includes('\t'));
	const isAlreadyConverted = usesTabs(wanted) && usesTabs(actual) && !usesTabs(quoted);
	const modelStep = indentStep(quoted) ?? indentStep(wanted) ?? (usesTabs(wanted) ? '\t' : '    ');
	const fileStep = indentStep(actual) ?? (usesTabs(actual) ? '\t' : (indentStep(around) ?? modelStep));
	const translations = new Map<string, string | undefined>();
	for (const {from, to} of pairs)
		translations.set(from, translations.has(from) && translations.get(from) !== to ? undefined : to);
	const pairAt = new Map(pairs.map(pair => [pair.index, pair]));
	let anchor = pairs[0];

	function convert(line: string): string {
		if (!anchor || isFaithful || isAlreadyConverted || !line.trim()) return line;
		const indent = indentOf(line);
		const known = indent === anchor.from ? anchor.to : translations.get(indent);
		if (known !== undefined) return known + line.trimStart();
		const difference = indent.length - anchor.from.length;
		const levels = Math.floor(difference / modelStep.length);
		const base = levels < 0 ? anchor.to.slice(0, levels * fileStep.length) : anchor.to + fileStep.repeat(levels);
		return base + ' '.repeat(difference - levels * modelStep.length) + line.trimStart();
	}

	const result: string[] = [];
	let [next, replacedFrom] = [0, 0];
	const trimmed = (lines: string[]) => lines.map(line => line.trimEnd());
	for (const {kind, lines} of diffLines(trimmed(quoted), trimmed(wanted))) {
		if (kind === '-') {
			next += lines.length;
			continue;
		}
		for (let offset = 0; offset < lines.length; offset++) {
			const source = kind === ' ' ? next + offset : replacedFrom + offset;
			if (kind === ' ' || source < next) anchor = pairAt.get(source) ?? anchor;
			result.push(kind === ' ' ? (actual[source] ?? '') : convert(wanted[result.length] ?? ''));
		}
		if (kind === ' ') next += lines.length;
		replacedFrom = next;
	}
	return result;
}
