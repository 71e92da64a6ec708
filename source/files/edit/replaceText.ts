import {head} from '../../base/text.ts';
import {diffLines} from '../diff.ts';
import {plainText, rewriteSpan, splitLines, type TextFile, withUnits} from '../textFile.ts';

/** A range of a file's units. */
type Span = {start: number; end: number};

/** The file's units as the model would quote them, and the way back to the real ones. */
function quotableView(file: TextFile): {view: string; unitAt(index: number): number | undefined} {
	if (file.lineBreak === '\r') return {view: file.units.replaceAll('\r', '\n'), unitAt: index => index};
	const {encode, decode} = file.encoding;
	const changes: Array<{start: number; end: number; shift: number}> = [];
	let shift = 0;
	const view = file.units.replace(file.legacy ? /\r\n|[\x80-\xff]+/g : /\r\n/g, (found, offset: number) => {
		const shown = found === '\r\n' ? '\n' : encode(decode(found));
		if (shown === found) return found;
		const start = offset - shift;
		shift += found.length - shown.length;
		changes.push({start, end: start + shown.length, shift});
		return shown;
	});
	const unitAt = (index: number) => {
		let [low, high] = [0, changes.length];
		while (low < high) {
			const middle = (low + high) >> 1;
			if ((changes[middle]?.start ?? 0) < index) low = middle + 1;
			else high = middle;
		}
		const last = changes[low - 1];
		// The middle of a run of unreadable bytes has no known place.
		return last && index < last.end ? undefined : index + (last?.shift ?? 0);
	};
	return {view, unitAt};
}

/** Where `text`, with LF line ends, stands in the file, up to `limit` places. */
function exactMatches(
	file: TextFile,
	text: string,
	{overlapping, limit}: {overlapping: boolean; limit: number},
): Span[] {
	const {view, unitAt} = quotableView(file);
	const needle = file.encoding.encode(text);
	const spans: Span[] = [];
	for (
		let at = view.indexOf(needle);
		at !== -1 && spans.length < limit;
		at = view.indexOf(needle, at + (overlapping ? 1 : needle.length))
	) {
		const [start, end] = [unitAt(at), unitAt(at + needle.length)];
		if (start !== undefined && end !== undefined) spans.push({start, end});
	}
	return spans;
}

const maxLines = 20;

const wordsOf = (line: string) =>
	new Set(
		head(line, 500)
			.toLowerCase()
			.match(/[\p{L}\d]+|[^\s\p{L}\d]/gu),
	);

/** The lines of a file that look most like `quoted`, for a model whose quotation was not found. */
export function nearestLines(lines: string[], quoted: string[]): string {
	const longest = quoted.reduce((best, line) => (line.trim().length > best.trim().length ? line : best), '');
	const wanted = wordsOf(longest);
	const others = new Set(quoted.map(line => line.trim()).filter(Boolean));
	let best = {index: -1, score: 0};
	for (const [index, line] of lines.entries()) {
		const words = wordsOf(line);
		const shared = [...words].filter(word => wanted.has(word)).length;
		const neighbours = [lines[index - 1], lines[index + 1]].filter(near => others.has(near?.trim() ?? '')).length;
		const score = shared / (words.size + wanted.size - shared || 1) + neighbours / 4;
		if (score > best.score) best = {index, score};
	}
	if (best.index === -1) return 'Nothing there is like it; read the file.';
	const first = Math.max(0, best.index - Math.min(quoted.indexOf(longest), maxLines / 2) - 1);
	const shown = lines.slice(first, first + Math.min(quoted.length + 2, maxLines)).map(line => head(line, 300));
	return `The nearest are lines ${first + 1}-${first + shown.length}:\n${shown.join('\n')}`;
}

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
function reindent({quoted, actual, wanted, around}: Replacement): string[] {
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

type Edit = Span & {text: string};

/** What to say of a quotation that is not among a file's lines. */
type Advise = typeof nearestLines;

const maxPlacesNamed = 10;

function ambiguityError(file: TextFile, lineNumbers: number[], advice: string): Error {
	const places =
		lineNumbers.slice(0, maxPlacesNamed).join(', ') + (lineNumbers.length > maxPlacesNamed ? ' and more' : '');
	return new Error(
		`old_text occurs more than once in ${file.label}, at lines ${places}. Include more of the lines around it${advice}.`,
	);
}

/** Finds whole lines that differ from the quotation only in the space around them. */
function looseEdit(file: TextFile, oldText: string, newText: string, advise: Advise): Edit {
	const unitLines = splitLines(file.units, file.lineBreak);
	const lines = unitLines.map(line => plainText(file, line).replace(/\n$/, ''));
	const split = (text: string) => splitLines(text).map(line => line.replace(/\n$/, ''));
	const quoted = split(oldText);
	const keys = (list: string[]) => `\n${list.map(line => line.trim()).join('\n')}\n`;
	const [haystack, needle] = [keys(lines), keys(quoted)];
	const found: number[] = [];
	for (
		let at = oldText.trim() ? haystack.indexOf(needle) : -1;
		at !== -1 && found.length <= maxPlacesNamed;
		at = haystack.indexOf(needle, at + 1)
	) {
		found.push(haystack.slice(0, at).split('\n').length);
	}
	if (found[0] === undefined) throw new Error(`old_text is not in ${file.label}. ${advise(lines, quoted)}`);
	if (found.length > 1) throw ambiguityError(file, found, ', with their exact indentation');
	const [first, last] = [found[0] - 1, found[0] - 1 + quoted.length];
	const start = unitLines.slice(0, first).join('').length;
	const span = unitLines.slice(first, last).join('');
	const takesBreak = oldText.endsWith('\n');
	const wanted = reindent({
		quoted,
		actual: lines.slice(first, last),
		wanted: split(newText),
		around: lines.slice(Math.max(0, first - 200), last + 200),
	});
	// A last line with no line break does not gain one from a quotation that assumed it.
	const endsInBreak = newText.endsWith('\n') && (!takesBreak || span.endsWith(file.lineBreak));
	return {
		start,
		end: start + (takesBreak ? span : span.replace(/\r?\n$|\r$/, '')).length,
		text: wanted.join('\n') + (endsInBreak ? '\n' : ''),
	};
}

function editsFor(file: TextFile, oldText: string, newText: string, all: boolean, advise: Advise): Edit[] {
	const spans = exactMatches(file, oldText, {
		overlapping: !all,
		limit: all ? Number.POSITIVE_INFINITY : maxPlacesNamed + 1,
	});
	const [only] = spans;
	if (!only) return [looseEdit(file, oldText, newText, advise)];
	if (spans.length > 1 && !all) {
		const lineNumbers = spans.map(({start}) => file.units.slice(0, start).split(file.lineBreak).length);
		throw ambiguityError(file, lineNumbers, ', or set all to true');
	}
	// A quotation with too little indentation still matches, from the middle of the real indentation.
	const lineStart = only.start === 0 ? 0 : file.units.lastIndexOf(file.lineBreak, only.start - 1) + 1;
	const isShallow = /^[ \t]+\S/.test(oldText) && /^[ \t]+$/.test(file.units.slice(lineStart, only.start));
	const endsLine = oldText.endsWith('\n') || /^[ \t]*(\r|\n|$)/.test(file.units.slice(only.end, only.end + 200));
	if (spans.length === 1 && isShallow && endsLine && !oldText.trim().includes('\n') && newText.trim().includes('\n')) {
		try {
			return [looseEdit(file, oldText, newText, advise)];
		} catch {
			// Loosely it is ambiguous, so the exact match stands.
		}
	}
	return spans.map(span => ({...span, text: newText}));
}

/** The file's bytes with `oldText` replaced, and no other byte changed. Throws, with advice, unless the place is certain. */
export function replaceText(
	file: TextFile,
	oldText: string,
	newText: string,
	all: boolean,
	advise = nearestLines,
): Buffer {
	const normal = (text: string) => text.replaceAll('\r\n', '\n');
	const parts: string[] = [];
	let copied = 0;
	for (const {start, end, text} of editsFor(file, normal(oldText), normal(newText), all, advise)) {
		parts.push(file.units.slice(copied, start), rewriteSpan(file, start, end, text));
		copied = end;
	}
	return withUnits(file, parts.join('') + file.units.slice(copied));
}
