import {Lexer, Parser, parseDocument, visit} from 'yaml';

const maxNesting = 20;

/** Building a document recurses, and running out of stack there can abort the process. This first stage does not. */
function isTooDeep(text: string): boolean {
	const parser = new Parser();
	for (const lexeme of new Lexer().lex(text)) {
		Array.from(parser.next(lexeme));
		if (parser.stack.length > maxNesting) return true;
	}
	return false;
}

/** What follows a key's colon, with every scalar as a string. `undefined` if it is not valid YAML. */
export function yamlValue(source: string): string | string[] | undefined {
	const text = `value: ${source}`;
	if (isTooDeep(text)) return undefined;
	const document = parseDocument(text, {schema: 'failsafe', logLevel: 'error'});
	if (document.errors.length > 0) return undefined;
	// One value has no anchors to refer to, so what looks like an alias is a glob such as `*.ts`.
	visit(document, {Alias: (_, alias) => document.createNode(`*${alias.source}`)});
	const value = document.toJS()?.value;
	if (Array.isArray(value)) return value.map(item => (typeof item === 'string' ? item : JSON.stringify(item)));
	return typeof value === 'string' ? value.trim() : '';
}
