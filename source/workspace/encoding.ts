/**
 * A lossless view of a file. `units` is a string in which every byte, or pair of bytes in UTF-16, is one
 * character, so that text can be spliced without decoding, and so damaging, anything around it.
 */
export type Encoding = {
	name: 'utf-8' | 'utf-16le' | 'utf-16be';
	bom: Buffer;
	unitsOf(bytes: Buffer): string;
	bytesOf(units: string): Buffer;
	encode(text: string): string;
	decode(units: string): string;
};

const utf8 = (bom: number[]): Encoding => ({
	name: 'utf-8',
	bom: Buffer.from(bom),
	unitsOf: bytes => bytes.toString('latin1'),
	bytesOf: units => Buffer.from(units, 'latin1'),
	encode: text => Buffer.from(text).toString('latin1'),
	decode: units => Buffer.from(units, 'latin1').toString(),
});

const utf16 = (name: Encoding['name'], bom: number[], order: (bytes: Buffer) => Buffer): Encoding => ({
	name,
	bom: Buffer.from(bom),
	unitsOf: bytes => order(bytes).toString('utf16le'),
	bytesOf: units => order(Buffer.from(units, 'utf16le')),
	encode: text => text,
	decode: units => units,
});

const unmarked = utf8([]);
const marked = [
	utf8([0xef, 0xbb, 0xbf]),
	utf16('utf-16le', [0xff, 0xfe], bytes => bytes),
	utf16('utf-16be', [0xfe, 0xff], bytes => Buffer.from(bytes).swap16()),
];

/** Goes by the BOM alone. `undefined` means binary. */
export function encodingOf(start: Buffer): Encoding | undefined {
	const encoding = marked.find(({bom}) => start.subarray(0, bom.length).equals(bom)) ?? unmarked;
	if (encoding.name !== 'utf-8' && start.length % 2 === 1) return undefined;
	return encoding.unitsOf(start.subarray(0, 8192)).includes('\0') ? undefined : encoding;
}
