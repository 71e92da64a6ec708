import {readFileSync, statSync} from 'node:fs';
import {applyEdits, modify, parse, printParseErrorCode, visit} from 'jsonc-parser';
import type * as z from 'zod/mini';
import {messageOf, UsageError, unlessMissing} from '../base/errors.ts';
import {isRecord} from '../base/json.ts';
import {megabytes} from '../base/text.ts';
import {validate} from '../base/validate.ts';

const sizeLimit = 2 ** 20;
const maxNesting = 100;

/** The text of a hand-written file, or `undefined` if there is none. */
export function readConfigText(file: string): string | undefined {
	const stats = unlessMissing(() => statSync(file, {throwIfNoEntry: false}));
	// The sandbox puts a folder in place of a protected file that is absent.
	if (!stats || stats.isDirectory()) return undefined;
	if (!stats.isFile()) throw new Error('it is not a regular file');
	if (stats.size > sizeLimit) throw new Error(`it is over the limit of ${megabytes(sizeLimit)}`);
	return new TextDecoder().decode(readFileSync(file));
}

/** Beyond the grammar: a repeated key would drop its first value, and `__proto__` would hide values from every check. */
function checkSyntax(text: string): void {
	const open: Array<Set<string>> = [];
	const refuse = (line: number, cause: string) => {
		throw new Error(`line ${line + 1}: ${cause}`);
	};
	const begin = (_offset: number, _length: number, line: number) => {
		if (open.push(new Set()) > maxNesting) refuse(line, `it nests more than ${maxNesting} deep`);
	};
	const end = () => void open.pop();
	visit(
		text,
		{
			onObjectBegin: begin,
			onArrayBegin: begin,
			onObjectEnd: end,
			onArrayEnd: end,
			onObjectProperty(key, _offset, _length, line) {
				if (key === '__proto__') refuse(line, '"__proto__" cannot be a key');
				// Strict JSON has no comments, so some people write them under such a key.
				if (open.at(-1)?.has(key) && !/^(\/\/|[_$]?comment$)/.test(key)) refuse(line, `"${key}" is given twice`);
				open.at(-1)?.add(key);
			},
			onError(code, _offset, _length, line) {
				const words = printParseErrorCode(code).replace(/\B[A-Z]/g, ' $&');
				refuse(line, words.toLowerCase());
			},
		},
		{allowTrailingComma: true, allowEmptyContent: true},
	);
}

function explaining<T>(file: string, read: () => T): T {
	try {
		return read();
	} catch (error) {
		throw new UsageError(`Cannot use ${file} (${messageOf(error)})`, 'fix or remove it');
	}
}

export function checkConfig<Schema extends z.core.$ZodType>(file: string, schema: Schema, value: unknown) {
	return explaining(file, () => validate(schema, value, 'setting'));
}

/** Reads JSON with comments and trailing commas. An absent or empty file is an empty object. */
export function readConfig<Schema extends z.core.$ZodType>(file: string, schema: Schema): z.output<Schema> {
	const value: unknown = explaining(file, () => {
		const text = readConfigText(file) ?? '';
		checkSyntax(text);
		return parse(text);
	});
	return checkConfig(file, schema, value === undefined ? {} : value);
}

/** Whatever can be made of a file, however broken. */
export function salvageConfig(file: string): Record<string, unknown> {
	const value: unknown = parse(readConfigText(file) ?? '');
	return isRecord(value) ? value : {};
}

/** The text of a settings file with some values changed, and its comments and layout kept. `undefined` removes one. */
export function withSettings(file: string, changes: Array<[path: string[], value: unknown]>): string {
	const formattingOptions = {insertSpaces: false};
	return [[['version'], 1] as [string[], unknown], ...changes].reduce(
		(text, [path, value]) => applyEdits(text, modify(text, path, value, {formattingOptions})),
		readConfigText(file)?.trim() ? (readConfigText(file) ?? '') : '{}\n',
	);
}
