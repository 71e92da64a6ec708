import {isUtf8} from 'node:buffer';
import {readFileSync, type Stats, statSync} from 'node:fs';
import {unlessMissing} from '../protocol/errors.ts';
import {megabytes} from '../protocol/text.ts';
import {type Encoding, encodingOf} from './encoding.ts';
import type {Location} from './location.ts';

export const changeLimit = 64 * 2 ** 20;

export type TextFile = {
	label: string;
	bytes: Buffer;
	encoding: Encoding;
	/** The content after the BOM; see `Encoding`. */
	units: string;
	/** Not valid UTF-8, so some other encoding that Inkling does not guess. */
	legacy: boolean;
	/** A lone CR ends a line only in a file that has no LF. */
	lineBreak: '\n' | '\r';
};

export function assertRegular(stats: Stats, label: string): void {
	if (stats.isDirectory()) throw new Error(`${label} is a folder, not a file.`);
	if (!stats.isFile()) throw new Error(`${label} is a device, pipe or socket, not a regular file.`);
}

export function textEncodingOf(start: Buffer, label: string): Encoding {
	const encoding = encodingOf(start);
	if (!encoding) throw new Error(`${label} is a binary file, or UTF-16 with no BOM, so it cannot be used as text.`);
	return encoding;
}

export function lineBreakOf(text: string): '\n' | '\r' {
	return text.includes('\n') || !text.includes('\r') ? '\n' : '\r';
}

export function parseTextFile(bytes: Buffer, label: string): TextFile {
	const encoding = textEncodingOf(bytes, label);
	const units = encoding.unitsOf(bytes.subarray(encoding.bom.length));
	const legacy = encoding.name === 'utf-8' && !isUtf8(bytes);
	return {label, bytes, encoding, units, legacy, lineBreak: lineBreakOf(units)};
}

export function readTextFile({real, label}: Location): TextFile | undefined {
	const stats = unlessMissing(() => statSync(real));
	if (!stats) return undefined;
	assertRegular(stats, label);
	if (stats.size > changeLimit) throw new Error(`${label} is over the limit of ${megabytes(changeLimit)} for changes.`);
	return parseTextFile(readFileSync(real), label);
}

export function withUnits(file: TextFile, units: string): Buffer {
	return Buffer.concat([file.encoding.bom, file.encoding.bytesOf(units)]);
}

/** The text as the model sees it: no BOM, and LF line ends. */
export function plainText(file: TextFile, units = file.units): string {
	return file.encoding.decode(units).replaceAll(file.lineBreak === '\r' ? '\r' : '\r\n', '\n');
}
