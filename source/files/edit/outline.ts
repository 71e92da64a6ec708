import type {Node as BabelNode} from '@babel/types';

/** A top-level statement, or a member of a class. `from` and `to` span whole lines, but for the last line break. */
export type Statement = {
	kind: 'import' | 'definition' | 'other';
	name?: string;
	from: number;
	to: number;
	/** Of a class. */
	members?: Statement[];
	/** In Python: where a function's body starts, and where its docstring ends if it has one. */
	body?: {from: number; docstringTo?: number};
};

const lineStart = (text: string, offset: number) => text.lastIndexOf('\n', offset - 1) + 1;

/** A comment after the last token stays with its statement. */
function span(text: string, from: number, to: number): {from: number; to: number} {
	const end = from + text.slice(from, to).trimEnd().length;
	const [rest = ''] = /^[ \t]*(?:#|\/\/).*/.exec(text.slice(end, end + 500)) ?? [];
	const start = from === 0 ? 0 : lineStart(text, from);
	return {from: text.slice(start, from).trim() ? from : start, to: end + rest.length};
}

async function outlinePython(text: string): Promise<Statement[] | undefined> {
	const {parser} = await import('@lezer/python');
	const tree = parser.parse(text);
	type Node = typeof tree.topNode;
	for (const cursor = tree.cursor(); cursor.next(); ) if (cursor.type.isError) return undefined;

	function statementsIn(parent: Node): Statement[] {
		return parent.getChildren('Statement').map((node): Statement => {
			const place = span(text, node.from, node.to);
			if (node.name === 'ImportStatement') return {kind: 'import', ...place};
			const inner = node.name === 'DecoratedStatement' ? (node.lastChild ?? node) : node;
			const isNamed = ['FunctionDefinition', 'ClassDefinition', 'AssignStatement'].includes(inner.name);
			const variable = inner.name === 'AssignStatement' ? inner.firstChild : inner.getChild('VariableName');
			if (!isNamed || variable?.name !== 'VariableName') return {kind: 'other', ...place};
			const named = {kind: 'definition' as const, name: text.slice(variable.from, variable.to), ...place};
			const body = inner.getChild('Body');
			const first = body?.getChild('Statement');
			if (!body || !first) return named;
			if (inner.name === 'ClassDefinition') return {...named, members: statementsIn(body)};
			const isDocstring = first.name === 'ExpressionStatement' && first.firstChild?.name === 'String';
			const from = text.indexOf('\n', body.from) + 1;
			return from > 0 && from <= first.from
				? {...named, body: {from, docstringTo: isDocstring ? first.to : undefined}}
				: named;
		});
	}
	return statementsIn(tree.topNode);
}

function scriptName(node: BabelNode | null | undefined): string | undefined {
	if (!node) return undefined;
	if (node.type === 'Identifier') return node.name;
	// An overload's signature is not its function, nor is one of several variables their statement.
	if (node.type === 'TSDeclareFunction' || node.type === 'TSDeclareMethod') return undefined;
	if (node.type === 'VariableDeclaration')
		return node.declarations[1] ? undefined : scriptName(node.declarations[0]?.id);
	// A test or a route is known by its title.
	if (node.type === 'ExpressionStatement' && node.expression.type === 'CallExpression') {
		const [title, ...rest] = node.expression.arguments;
		const isRegistration = title?.type === 'StringLiteral' && rest.some(each => each.type.includes('Function'));
		const {callee} = node.expression;
		return isRegistration ? `${scriptName('property' in callee ? callee.property : callee)} ${title.value}` : undefined;
	}
	if ('key' in node) return scriptName(node.key);
	return 'id' in node ? scriptName(node.id) : undefined;
}

async function outlineScript(text: string, file: string): Promise<Statement[] | undefined> {
	// In the bundle, a CommonJS package that loads later has no named exports.
	const {default: babel} = await import('@babel/parser');
	const languages = /\.[cm]?ts$/.test(file) ? (['typescript'] as const) : (['typescript', 'jsx'] as const);

	function toStatement(node: BabelNode): Statement {
		const place = span(text, node.start ?? 0, node.end ?? 0);
		const inner = 'declaration' in node && node.declaration ? node.declaration : node;
		const source = text.slice(place.from, place.to);
		if (node.type === 'ImportDeclaration' || /^\s*(const|let|var)\b[^=]*=\s*require\(/.test(source))
			return {kind: 'import', ...place};
		const name = scriptName(inner);
		const members = inner.type === 'ClassDeclaration' ? inner.body.body.map(toStatement) : undefined;
		return name ? {kind: 'definition', name, members, ...place} : {kind: 'other', ...place};
	}
	try {
		const plugins = [...languages, 'decorators' as const];
		return babel.parse(text, {sourceType: 'unambiguous', errorRecovery: true, plugins}).program.body.map(toStatement);
	} catch {
		return undefined;
	}
}

export function languageOf(file: string): 'python' | 'script' | undefined {
	return /\.py$/i.test(file) ? 'python' : /\.[cm]?[jt]sx?$/i.test(file) ? 'script' : undefined;
}

/** The statements of `text`, read in the language of `file`. There are none if it is not known, or does not parse. */
export async function outline(file: string, text: string): Promise<Statement[] | undefined> {
	const language = languageOf(file);
	return language && (language === 'python' ? outlinePython(text) : outlineScript(text, file));
}
