const isLowSurrogate = (text: string, index: number) => (text.charCodeAt(index) & 0xfc00) === 0xdc00;

export function head(text: string, length: number): string {
	return text.slice(0, isLowSurrogate(text, length) ? length - 1 : length);
}

export function tail(text: string, length: number): string {
	const start = Math.max(0, text.length - length);
	return text.slice(isLowSurrogate(text, start) ? start + 1 : start);
}

/** Keeps both ends within `limit`. `dropped` counts characters already missing from the middle. */
export function clip(text: string, limit: number, dropped = 0): string {
	if (text.length <= limit && dropped === 0) return text;
	const side = Math.max(0, Math.floor((Math.min(limit, text.length) - 50) / 2));
	const [start, end] = [head(text, side), tail(text, side)];
	return `${start}\n[${text.length + dropped - start.length - end.length} characters left out]\n${end}`;
}

export function oneLine(text: string, limit = 200): string {
	const line = head(text, limit * 4)
		.trim()
		.replace(/\s*\n\s*/g, ' ');
	return line.length > limit ? `${head(line, limit - 1)}…` : line;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what is being removed
const unprintable = /\r\n|[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Turns control and direction characters into visible text, so that outside text cannot drive a terminal. */
export function printable(text: string): string {
	return text.replace(unprintable, found => {
		if (found === '\r\n') return '\n';
		const code = found.charCodeAt(0);
		return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${code.toString(16).toUpperCase().padStart(4, '0')}>`;
	});
}

export function count(amount: number, noun: string): string {
	return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

export function megabytes(bytes: number): string {
	return `${Math.round(bytes / 2 ** 20)} MB`;
}

export const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

/** Words as a shell would have to be given them, quoted only where that is needed. */
export const commandLine = (words: string[]) =>
	words.map(word => (/^[\w./:@=-]+$/.test(word) ? word : shellWord(word))).join(' ');

/** A named piece of text, as a model is shown it. */
export const tagged = (tag: string, name: string, text: string) =>
	`<${tag} name=${JSON.stringify(name)}>\n${text.replace(/\r?\n$/, '')}\n</${tag}>`;

// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds colour codes
export const withoutColour = (text: string) => text.replace(/\x1b\[[\d;]*m/g, '');

export function sha256(data: string | Uint8Array): string {
	// Loaded on first use: a plain question and answer never needs it.
	return process.getBuiltinModule('node:crypto').createHash('sha256').update(data).digest('hex');
}
