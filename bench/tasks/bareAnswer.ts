import {parser} from '@lezer/python';
import {marked} from 'marked';

/** The contents of an answer's code blocks, one that was cut off included. With none, the answer itself. */
export function codeBlocks(answer: string): string[] {
	const blocks: string[] = [];
	marked.walkTokens(marked.lexer(answer), token => {
		if (token.type === 'code' && token.codeBlockStyle !== 'indented') blocks.push(token.text);
	});
	return blocks.length > 0 ? blocks : [answer];
}

type Statement = {kind: string; text: string; defines?: string; broken: boolean};

export function pythonStatements(code: string): Statement[] {
	const statements: Statement[] = [];
	for (let node = parser.parse(code).topNode.firstChild; node; node = node.nextSibling) {
		const name = (node.getChild('FunctionDefinition') ?? node).getChild('VariableName');
		const isDefinition = /^(FunctionDefinition|ClassDefinition|DecoratedStatement)$/.test(node.name);
		let broken = false;
		node.toTree().iterate({
			enter({type}) {
				broken ||= type.isError;
			},
		});
		const defines = isDefinition && name ? code.slice(name.from, name.to) : undefined;
		statements.push({kind: node.name, text: code.slice(node.from, node.to).trimEnd(), defines, broken});
	}
	return statements;
}

function dedent(code: string): string {
	const margin = /^[ \t]*(?=\S)/m.exec(code)?.[0] ?? '';
	return code.replace(new RegExp(`^${margin}`, 'gm'), '');
}

/**
 * Gives a model with no tools the benefit of every doubt. Takes the last whole, changed definition of the function, with
 * the imports, helpers and constants beside it, and leaves out examples and tests. It goes after the old source, whose
 * names it overrides.
 */
export function placeFunction(answer: string, source: string, name: string, module: string): string {
	const buggy = pythonStatements(source).find(({defines}) => defines === name);
	const isFix = ({defines, text}: Statement) => defines === name && text !== buggy?.text;
	const candidates = codeBlocks(answer)
		.map(block => pythonStatements(`${dedent(block)}\n`))
		.filter(statements => statements.some(isFix));
	// The grammar does not know all of Python, so a definition that it rejects is still tried last.
	const block = candidates.findLast(each => each.some(one => isFix(one) && !one.broken)) ?? candidates.at(-1);
	if (!block) return source;
	const kept = block.filter(statement => {
		const {kind, text, defines, broken} = statement;
		if (defines === name) return isFix(statement);
		if (broken) return false;
		if (kind === 'ImportStatement') return text.split(/\s+/)[1] !== module;
		return defines !== undefined || (kind === 'AssignStatement' && !text.includes(`${name}(`));
	});
	return `${[source, ...kept.map(({text}) => text)].join('\n\n')}\n`;
}
