import {readFileSync, statSync} from 'node:fs';
import {type ParseError, parse, printParseErrorCode} from 'jsonc-parser';
import type * as z from 'zod/mini';
import {messageOf, UsageError, unlessMissing} from '../protocol/errors.ts';
import {isRecord} from '../protocol/json.ts';
import {megabytes} from '../protocol/text.ts';
import {validate} from '../protocol/validate.ts';

const sizeLimit = 2 ** 20;

/** The text of a hand-written file, or `undefined` if there is none. */
export function readConfigText(file: string): string | undefined {
	const stats = unlessMissing(() => statSync(file, {throwIfNoEntry: false}));
	// The sandbox puts a folder in place of a protected file that is absent.
	if (!stats || stats.isDirectory()) return undefined;
	if (!stats.isFile()) throw new Error('it is not a regular file');
	if (stats.size > sizeLimit) throw new Error(`it is over the limit of ${megabytes(sizeLimit)}`);
	return new TextDecoder().decode(readFileSync(file));
}

/** Reads JSON with comments and trailing commas. An absent or empty file is an empty object. */
export function readConfig<Schema extends z.core.$ZodType>(file: string, schema: Schema): z.output<Schema> {
	try {
		const text = readConfigText(file) ?? '';
		const errors: ParseError[] = [];
		const value: unknown = parse(text, errors, {allowTrailingComma: true, allowEmptyContent: true});
		if (errors[0]) {
			const line = text.slice(0, errors[0].offset).split('\n').length;
			const cause = printParseErrorCode(errors[0].error)
				.replace(/\B[A-Z]/g, ' $&')
				.toLowerCase();
			throw new Error(`line ${line}: ${cause}`);
		}
		return validate(schema, value ?? {}, 'setting');
	} catch (error) {
		throw new UsageError(`Cannot use ${file} (${messageOf(error)}); fix or remove it.`);
	}
}

/** Whatever can be made of a file, however broken. */
export function salvageConfig(file: string): Record<string, unknown> {
	const value: unknown = parse(readConfigText(file) ?? '');
	return isRecord(value) ? value : {};
}
