import path from 'node:path';
import {type ParseError, parse as parseJson, printParseErrorCode} from 'jsonc-parser';
import {messageOf} from '../../base/errors.ts';
import {changedParts} from '../diff.ts';
import {blockSize, blocksOf, type Text} from '../lines.ts';
import {plainLines, type TextFile} from '../textFile.ts';

const comment = /^\s*(?:\/\/|#|\/\*|\*|<!--|--|;|\{\/\*|\(|\[|\.\.\. |…)/;
const elision =
	/\b(?:rest|remainder) of (?:the )?(?:\w+ )?(?:file|code|class|function|module|implementation|content|methods|lines|document)|\b(?:existing|remaining|other|previous|original|more|everything)\b.{0,40}(?:\.\.\.|…|\b(?:here|omitted|as before|as is)\b)|\b(?:unchanged|same as before|(?:stays?|remains?) the same|for brevity)\b|(?:\.\.\.|…).{0,10}\b(?:rest|existing|remaining)\b|^\W*(?:\/\/|#|\/\*|<!--)\s*(?:\.\.\.|…)\W*$/i;
const minLinesLost = 4;

function* remarksIn(file: TextFile, part: Text): Generator<string> {
	for (const {content} of blocksOf(part)) {
		for (const line of plainLines(file, content))
			if (line.length < 200 && comment.test(line) && elision.test(line)) yield line.trim();
	}
}

/** Refuses a change that drops lines and leaves a remark standing in for them. */
export function assertNoElision(
	{added, removed}: {added: number; removed: number},
	before: TextFile,
	after: TextFile,
): void {
	if (removed - added < minLinesLost) return;
	const suspects = new Set(remarksIn(after, changedParts(before, after).after));
	if (suspects.size > 0) for (const known of remarksIn(before, before)) suspects.delete(known);
	const [remark] = suspects;
	if (!remark) return;
	throw new Error(
		`This would delete ${removed} lines and leave "${remark}" in their place. Nothing was written. ` +
			'Give the full text, or use edit_file on just the lines that change. If the deletion is meant, leave that remark out.',
	);
}

const maxMaskLength = 300;
const maskShape = /\[masked[^[\]]{0,290}\]/g;

/** The masks that a file holds, one a line. They are all that a check for masks needs of it. */
export function masksIn(file: TextFile): string {
	let masks = '';
	for (let start = 0; start < file.length; start += blockSize) {
		for (const {0: mask, index} of file.slice(start, start + blockSize + maxMaskLength).matchAll(maskShape))
			if (index < blockSize) masks += `${file.encoding.decode(mask)}\n`;
	}
	return masks;
}

/** Gives the first error in `text`, if it has one. */
type Checker = (text: string) => Promise<string | undefined>;

const sizeLimit = 2 ** 20;

const lineAt = (text: string, offset: number) => text.slice(0, offset).split('\n').length;

const json =
	(isLenient: boolean): Checker =>
	async text => {
		const errors: ParseError[] = [];
		parseJson(text, errors, {disallowComments: !isLenient, allowTrailingComma: isLenient, allowEmptyContent: true});
		return errors[0] && `line ${lineAt(text, errors[0].offset)}: ${printParseErrorCode(errors[0].error)}`;
	};

/** Of the errors that Babel recovers from, those that are wrong in any context, unlike a stray `return`. */
const certainError =
	/Semicolon|Unterminated|Unexpected(Token|Keyword|ImportExport)|Redeclaration|InvalidLhs|MissingInitializer|ClosingTag|NoCatchOrFinally/;

const describeBabelError = (error: unknown) => messageOf(error).replace(/^(.*?)\.? \((\d+):\d+\)$/s, 'line $2: $1');

const script =
	(...languages: Array<'jsx' | 'typescript'>): Checker =>
	async text => {
		// In the bundle, a CommonJS package that loads later has no named exports.
		const {default: babel} = await import('@babel/parser');
		try {
			const {errors} = babel.parse(text, {
				sourceType: 'unambiguous',
				errorRecovery: true,
				plugins: [...languages, 'decorators', 'decoratorAutoAccessors'],
			});
			const first = /\bdeclare\b/.test(text) ? undefined : errors?.find(error => certainError.test(error.reasonCode));
			return first && describeBabelError(first);
		} catch (error) {
			return describeBabelError(error);
		}
	};

const python: Checker = async text => {
	const {parser} = await import('@lezer/python');
	for (const cursor = parser.parse(text).cursor(); cursor.next(); ) {
		if (cursor.type.isError) return `line ${lineAt(text, cursor.from)}: invalid syntax or indentation`;
	}
	return undefined;
};

/** The checkers to try, strictest first. */
function checkersFor(file: string): Checker[] {
	const extension = path.extname(file).toLowerCase();
	if (extension === '.jsonc' || /([tj]sconfig[^/]*|\.vscode\/.*|settings)\.json$/.test(file)) return [json(true)];
	if (extension === '.json') return [json(false), json(true)];
	if (/^\.[cm]?jsx?$/.test(extension)) return [script('jsx')];
	if (/^\.[cm]?ts$/.test(extension) && !/\.d\.[cm]?ts$/.test(file)) return [script('typescript')];
	if (extension === '.tsx') return [script('typescript', 'jsx')];
	return extension === '.py' ? [python] : [];
}

/** A syntax error that `after` has and `before` did not. */
export async function newSyntaxError(file: string, before: string, after: string): Promise<string | undefined> {
	for (const check of after.length > sizeLimit ? [] : checkersFor(file)) {
		const error = await check(after);
		if (!error || !(await check(before))) return error;
	}
	return undefined;
}

/** A file's text for `newSyntaxError`. One that is far too large to check counts as empty, and is never decoded. */
export function checkableText(file: TextFile | undefined): string {
	return file && file.length <= 3 * sizeLimit ? file.encoding.decode(file.units) : '';
}
