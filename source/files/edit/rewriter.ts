import {megabytes} from '../../base/text.ts';
import {diffWindows, LineWindow} from '../diff.ts';
import {asText, blockSize, blocksOf, indexIn, lineStartAt, longLine, partOf, splitLines} from '../lines.ts';
import {changeLimit, plainText, type TextFile} from '../textFile.ts';

/** A range of a file's units. */
export type Span = {start: number; end: number};

const resultLimit = 2 * changeLimit;
const unabridged = Number.POSITIVE_INFINITY;

const endingOf = (file: TextFile, line = '') =>
	line.endsWith(file.lineBreak) ? (line.endsWith('\r\n') ? '\r\n' : file.lineBreak) : undefined;

/** Encodes text that takes the place of the `replaced` lines, refusing what would mix a second encoding into the file. */
function encodeNew(file: TextFile, text: string, replaced: string[] = []): string {
	const nonAscii = /\P{ASCII}+/gu;
	const written = file.legacy ? text.match(nonAscii) : undefined;
	if (written) {
		const runs = replaced.join('').match(nonAscii) ?? [];
		// Unreadable bytes that the model copied back, all and in order, stay what they were.
		if (runs.map(file.encoding.decode).join(' ') === written.join(' '))
			return text.replace(nonAscii, () => runs.shift() ?? '');
		for (const character of new Set(written.join(''))) {
			if (character !== '\ufffd' && file.bytes.includes(character)) continue;
			throw new Error(
				`${file.label} is not UTF-8 and its encoding is unknown, so "${character}" cannot be written safely. ` +
					'Use edit_file on ASCII text only, leaving out the unreadable characters.',
			);
		}
	}
	return file.encoding.encode(text);
}

/** The units that make a span read as `text`. `firstEnding` is for new lines that have no neighbour in it. */
function* rewrittenUnits(file: TextFile, {start, end}: Span, text: string, firstEnding: string): Generator<string> {
	const before = new LineWindow(partOf(file, start, end), {
		// A character takes up to three units, so a line that is abridged could not have been kept.
		maxLineLength: file.legacy ? unabridged : longLine + 3 * text.length,
		keysOf: block => splitLines(plainText(file, block)),
	});
	let ending = firstEnding;
	let replaced: string[] = [];
	for (const {kind, lines} of diffWindows(before, new LineWindow(asText(text), {maxLineLength: unabridged}))) {
		if (kind === '+') {
			const ended = lines.map((line, index) => {
				ending = endingOf(file, replaced[index]) ?? ending;
				return line.endsWith('\n') ? line.slice(0, -1) + ending : line;
			});
			yield encodeNew(file, ended.join(''), replaced);
		} else if (kind === ' ') {
			yield lines.join('');
			ending = endingOf(file, lines.at(-1)) ?? ending;
		}
		replaced = kind === '-' ? lines : [];
	}
}

/** Builds a file's new bytes, in one buffer, from changes to its spans. They must come in order. */
export class Rewriter {
	readonly #file: TextFile;
	#bytes: Buffer;
	#size = 0;
	/** How many of the file's bytes have been copied or replaced. */
	#passed = 0;
	/** The line ending that holds for every position up to `through`. */
	#ending = {ending: '', through: -1};
	/** Replacing every occurrence makes the same change many times over. */
	#last?: {old: Buffer; text: string; ending: string; bytes: Buffer};

	constructor(file: TextFile) {
		this.#file = file;
		this.#bytes = Buffer.allocUnsafe(file.bytes.length + blockSize);
	}

	/**
	 * Makes a span read as `text`, which has LF line ends. Lines that read the same as before keep their bytes, and new
	 * lines take their neighbour's ending.
	 */
	rewrite(span: Span, text: string): void {
		const file = this.#file;
		const old = this.#pass(span);
		const ending = text.includes('\n') ? this.#endingNear(span.start) : '';
		const last = this.#last;
		if (last?.text === text && last.ending === ending && last.old.equals(old)) {
			this.#append(last.bytes);
			return;
		}
		const from = this.#size;
		for (const units of rewrittenUnits(file, span, text, ending)) this.#append(file.encoding.bytesOf(units));
		this.#last = {old, text, ending, bytes: this.#bytes.subarray(from, this.#size)};
	}

	/** Puts `text` in a span's place, with the line ends that it has. */
	replace(span: Span, text: string): void {
		const file = this.#file;
		this.#pass(span);
		for (const {content} of blocksOf(asText(text), unabridged))
			this.#append(file.encoding.bytesOf(encodeNew(file, content)));
	}

	finish(): Buffer {
		this.#append(this.#file.bytes.subarray(this.#passed));
		return this.#bytes.subarray(0, this.#size);
	}

	/** Copies what lies before a span, and gives the span's own bytes. */
	#pass({start, end}: Span): Buffer {
		const {bytes, encoding} = this.#file;
		const from = encoding.bom.length + start * encoding.unitSize;
		this.#append(bytes.subarray(this.#passed, from));
		this.#passed = encoding.bom.length + end * encoding.unitSize;
		return bytes.subarray(from, this.#passed);
	}

	#append(more: Buffer): void {
		const size = this.#size + more.length;
		if (size > resultLimit)
			throw new Error(`This would take ${this.#file.label} past ${megabytes(resultLimit)}. Nothing was written.`);
		if (size > this.#bytes.length) {
			// Memory that is never written to costs nothing, so ample room spares further copies.
			const larger = Buffer.allocUnsafe(Math.min(4 * size, resultLimit));
			this.#bytes.copy(larger, 0, 0, this.#size);
			this.#bytes = larger;
		}
		this.#bytes.set(more, this.#size);
		this.#size = size;
	}

	/** The line ending in use at `position`: that line's own, or else the one before. */
	#endingNear(position: number): string {
		const file = this.#file;
		if (position > this.#ending.through) {
			const next = indexIn(file, file.lineBreak, position);
			const index = next === -1 ? lineStartAt(file, position) - 1 : next;
			const ending = endingOf(file, file.slice(Math.max(0, index - 1), index + 1)) ?? file.lineBreak;
			this.#ending = {ending, through: next === -1 ? file.length : next};
		}
		return this.#ending.ending;
	}
}
