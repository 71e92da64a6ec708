import {diffLines} from './diff.ts';
import {plainText, type TextFile} from './textFile.ts';

const endingOf = (file: TextFile, line = '') =>
	line.endsWith(file.lineBreak) ? (line.endsWith('\r\n') ? '\r\n' : file.lineBreak) : undefined;

export function splitLines(text: string, lineBreak = '\n'): string[] {
	const lines = text.split(lineBreak);
	const last = lines.pop();
	const ended = lines.map(line => line + lineBreak);
	if (last) ended.push(last);
	return ended;
}

export function linesOf(file: TextFile | undefined): string[] {
	return file ? splitLines(file.encoding.decode(file.units), file.lineBreak) : [];
}

/** The line ending in use at `position`: that line's own, or else the one before. */
function endingNear(file: TextFile, position: number): string {
	const next = file.units.indexOf(file.lineBreak, position);
	const index = next === -1 ? file.units.lastIndexOf(file.lineBreak) : next;
	return file.units[index - 1] === '\r' && file.lineBreak === '\n' ? '\r\n' : file.lineBreak;
}

/** Encodes text that takes the place of `replaced`, refusing what would mix a second encoding into the file. */
export function encodeNew(file: TextFile, text: string, replaced = ''): string {
	if (file.legacy) {
		const nonAscii = /\P{ASCII}+/gu;
		const runs = replaced.match(nonAscii) ?? [];
		// Unreadable bytes that the model copied back, all and in order, stay what they were.
		if (runs.map(file.encoding.decode).join(' ') === (text.match(nonAscii) ?? []).join(' '))
			return text.replace(nonAscii, () => runs.shift() ?? '');
		for (const [character] of text.matchAll(/\P{ASCII}/gu)) {
			if (character !== '\ufffd' && file.units.includes(file.encoding.encode(character))) continue;
			throw new Error(
				`${file.label} is not UTF-8 and its encoding is unknown, so "${character}" cannot be written safely. ` +
					'Use edit_file on ASCII text only, leaving out the unreadable characters.',
			);
		}
	}
	return file.encoding.encode(text);
}

/**
 * The units that make `start` to `end` read as `text`, which has LF line ends. Lines that read the same as
 * before keep their bytes, and new lines take their neighbour's ending.
 */
export function rewriteSpan(file: TextFile, start: number, end: number, text: string): string {
	const oldLines = splitLines(file.units.slice(start, end), file.lineBreak);
	const parts: string[] = [];
	let ending = text.includes('\n') ? endingNear(file, start) : '';
	let replaced: string[] = [];
	let next = 0;
	const readAs = oldLines.map(line => plainText(file, line));
	for (const {kind, lines} of diffLines(readAs, splitLines(text))) {
		if (kind === '+') {
			const ended = lines.map((line, index) => {
				ending = endingOf(file, replaced[index]) ?? ending;
				return line.endsWith('\n') ? line.slice(0, -1) + ending : line;
			});
			parts.push(encodeNew(file, ended.join(''), replaced.join('')));
			continue;
		}
		const run = oldLines.slice(next, next + lines.length);
		next += lines.length;
		replaced = kind === '-' ? run : [];
		if (kind === '-') continue;
		parts.push(run.join(''));
		ending = endingOf(file, run.at(-1)) ?? ending;
	}
	return parts.join('');
}
