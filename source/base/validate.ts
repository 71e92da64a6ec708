import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';

const {localeError} = english();

export class ValidationError extends Error {
	/** Where the first problem is. */
	readonly path: PropertyKey[];

	constructor(message: string, path: PropertyKey[]) {
		super(message);
		this.path = path;
	}
}

/** Parses with a schema from `zod` or `zod/mini`, and throws one plain sentence naming each bad field. */
export function validate<Schema extends z.core.$ZodType>(
	schema: Schema,
	value: unknown,
	noun = 'field',
): z.output<Schema> {
	const result = z.safeParse(schema, value, {error: localeError, reportInput: true});
	if (result.success) return result.data;
	const problems = result.error.issues.map(issue => {
		const where = issue.path.join('.');
		if (where && issue.input === undefined) return `Missing required ${noun}: ${where}`;
		return where ? `${where}: ${issue.message}` : issue.message;
	});
	throw new ValidationError(problems.slice(0, 5).join('; '), result.error.issues[0]?.path ?? []);
}
