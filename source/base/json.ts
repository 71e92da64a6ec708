import {jsonrepair} from 'jsonrepair';

export const isRecord = (value: unknown): value is Record<string, unknown> =>
	typeof value === 'object' && value !== null && !Array.isArray(value);

export function parseOrUndefined(text: string): unknown {
	try {
		return JSON.parse(text);
	} catch {
		return undefined;
	}
}

/** The index after the string that opens at `start`, or -1 if it never closes. */
function endOfString(text: string, start: number): number {
	for (let index = start + 1; index < text.length; index++) {
		if (text[index] === '\\') index++;
		else if (text[index] === text[start]) return index + 1;
	}
	return -1;
}

/** The index after the object or array that opens at `start`, or -1 if it never closes. */
export function endOfJson(text: string, start = 0, onString?: (start: number, end: number) => void): number {
	let depth = 0;
	for (let index = start; index < text.length; index++) {
		const character = text[index];
		if (character === '"' || character === "'") {
			const end = endOfString(text, index);
			if (end === -1) return -1;
			onString?.(index, end);
			index = end - 1;
		} else if (character === '/' && text[index + 1] === '/') {
			index = text.indexOf('\n', index);
			if (index === -1) return -1;
		} else if (character === '{' || character === '[') depth++;
		else if ((character === '}' || character === ']') && --depth === 0) return index + 1;
	}
	return -1;
}

/** Raw line breaks are taken as they stand, and so is a backslash that escapes nothing, as in `\d`. */
function readString(literal: string): string {
	return literal
		.slice(1, -1)
		.replace(/\\(?:u[\da-fA-F]{4}|["'\\/bfnrt])/g, found => (found === "\\'" ? "'" : JSON.parse(`"${found}"`)));
}

export class CutOffJson extends Error {}

/**
 * Parses what a model meant as JSON. Sloppy punctuation is repaired, but only outside strings, which may be a
 * file's content. JSON that was cut off is never completed.
 */
export function parseModelJson(text: string): unknown {
	const strict = parseOrUndefined(text);
	if (strict !== undefined) return strict;
	if (!/^\s*[{[]/.test(text)) throw new Error('it is not a JSON object');
	const strings: string[] = [];
	let [skeleton, copied] = ['', 0];
	const end = endOfJson(text, 0, (start, stringEnd) => {
		skeleton += `${text.slice(copied, start)}"#${strings.length}"`;
		strings.push(readString(text.slice(start, stringEnd)));
		copied = stringEnd;
	});
	if (end === -1) throw new CutOffJson('it ends before it is complete, or has an unescaped quote');
	if (text.slice(end).trim()) throw new Error('there is more text after its end');
	skeleton = (skeleton + text.slice(copied, end)).replace(/\/\/.*/g, '').replace(/\s+/g, ' ');
	// A string must stand between punctuation, and every value be a literal; otherwise a quote went unescaped.
	const loose = skeleton.replace(/(?<=[{,]\s*)[A-Za-z_]\w*\s*:|(?<=[{[:,]\s*)"#\d+"(?=\s*[:,\]}])/g, '');
	if (
		/[^\s{}[\],:]/.test(loose.replace(/-?\d[\d.eE+-]*|true|false|null|True|False|None/g, '')) ||
		/:\s*[,}]/.test(skeleton)
	) {
		throw new Error('it has an unescaped quote, or a missing comma or value');
	}
	return JSON.parse(jsonrepair(skeleton).replace(/"#(\d+)"/g, (_, index) => JSON.stringify(strings[index])));
}
