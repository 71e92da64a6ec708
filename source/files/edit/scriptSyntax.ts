// Not a dynamic import, by which the bundle gives a CommonJS package no named exports.
import {parse} from '@babel/parser';
import {messageOf} from '../../base/errors.ts';

/** Of the errors that the parser recovers from, those that are wrong in any context, unlike a stray `return`. */
const certain =
	/Semicolon|Unterminated|Unexpected(Token|Keyword|ImportExport)|Redeclaration|InvalidLhs|MissingInitializer|ClosingTag|NoCatchOrFinally/;

/** The first syntax error in JavaScript or TypeScript, if there is one. */
export function scriptError(text: string, languages: Array<'jsx' | 'typescript'>): string | undefined {
	const describe = (error: unknown) => messageOf(error).replace(/^(.*?)\.? \((\d+):\d+\)$/s, 'line $2: $1');
	try {
		const {errors} = parse(text, {
			sourceType: 'unambiguous',
			errorRecovery: true,
			plugins: [...languages, 'decorators', 'decoratorAutoAccessors'],
		});
		const first = /\bdeclare\b/.test(text) ? undefined : errors?.find(error => certain.test(error.reasonCode));
		return first && describe(first);
	} catch (error) {
		return describe(error);
	}
}
