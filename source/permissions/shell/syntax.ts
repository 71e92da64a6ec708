import {readFileSync} from 'node:fs';
import {createRequire} from 'node:module';
import {setFlagsFromString} from 'node:v8';
import type {Language, Node, Parser} from 'web-tree-sitter';
import {assetPath} from '../../base/assets.ts';
import {readWord, unquoted, type Word} from './words.ts';

/** How a command follows the one before it, from the closest tie to the loosest. `;` also stands for any bracket. */
const operators = ['&&', '|', ';', '||'] as const;
type Operator = (typeof operators)[number];

export type SimpleCommand = {
	/** Its assignments and words as they were written, without redirections. */
	source: string;
	assignments: string[];
	words: Word[];
	redirections: Array<{access: 'read' | 'write'; target: Word}>;
	operator: Operator;
};

/** With `unclear`, `commands` are only those that could be made out. */
export type Syntax = {commands: SimpleCommand[]; unclear?: string};

// Node's types leave this global out.
declare const WebAssembly: {Module: new (bytes: Uint8Array) => Parameters<typeof Language.loadSync>[0]};

async function load(): Promise<Parser> {
	// Not bundled: it declares a `require` of its own, which hides the one that the CLI's chunks import with.
	const treeSitter: typeof import('web-tree-sitter') = createRequire(import.meta.url)(assetPath('tree-sitter.cjs'));
	await treeSitter.Parser.init({locateFile: () => assetPath('tree-sitter.wasm')});
	const parser = new treeSitter.Parser();
	const grammar = readFileSync(assetPath('bash.wasm'));
	// Optimizing the grammar's huge lexer takes V8 300 ms and 50 MB, and the process cannot exit until it is done. So it
	// is compiled, by a first parse, with that turned off. The flags go back at once, since code caches depend on them.
	setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');
	try {
		parser.setLanguage(treeSitter.Language.loadSync(new WebAssembly.Module(grammar)));
		parser.parse('if a "$b"; then c; fi')?.delete();
	} finally {
		setFlagsFromString('--wasm-dynamic-tiering --wasm-tier-up');
	}
	return parser;
}

let loading: Promise<Parser> | undefined;

export function bashParser(): Promise<Parser> {
	loading ??= load();
	return loading;
}

/** Lends the syntax tree of `source` to `read`. The result is `undefined` if it is too intricate to parse. */
export function withTree<Result>(parser: Parser, source: string, read: (root: Node) => Result): Result | undefined {
	// Recovering from errors can take the grammar quadratic time. It reports progress every hundred steps.
	let reports = 0;
	const tree = parser.parse(source, null, {progressCallback: () => ++reports > 500});
	if (!tree) parser.reset();
	try {
		return tree ? read(tree.rootNode) : undefined;
	} finally {
		tree?.delete();
	}
}

const maxCommandLength = 50_000;
const maxNesting = 100;

const blocks = /^(program|subshell|compound_statement|do_group|(if|while)_statement|(elif|else)_clause)$/;
const simple = /^(command|(declaration|unset|test)_command|variable_assignments?)$/;
export const substitutions = ['command_substitution', 'process_substitution'];
const punctuation = /^([;&(){}`]|[$<>]\(|if|then|elif|else|fi|while|until|do|done)$/;
export const reserved =
	/^([!{}]|\[\[|\]\]|if|then|elif|else|fi|for|while|until|do|done|case|esac|select|function|coproc)$/;
const isRedirect = (node: Node) => node.type.endsWith('_redirect');
export const isRedirectOperator = (node: Node) => !node.isNamed && /^&?[<>]/.test(node.type);

const wordLike =
	/^(word|number|concatenation|(raw_|ansi_c_|translated_)?string|\w*expansion|\w+_substitution|variable_assignment|heredoc_body)$/;

/** The outermost words under a node, in order. Keywords and the names of builtins count, but not punctuation. */
export function wordNodes(node: Node): Node[] {
	return node.children.flatMap(child => {
		if (wordLike.test(child.type)) return child;
		return child.childCount > 0 ? wordNodes(child) : child.isNamed || /^(\w+|\[\[?)$/.test(child.type) ? child : [];
	});
}

/** A word without its quotes and substitutions. Variables stay as they were written. */
export function literalText({type, text, children, startIndex}: Node): string {
	if (type === '"' || substitutions.includes(type)) return '';
	if (type === 'raw_string' || type === 'ansi_c_string') return text.slice(text.indexOf("'") + 1, -1);
	if (type === 'word') return unquoted(text);
	if (type === 'string_content') return text.replace(/\\([$`"\\])/g, '$1');
	return children.reduceRight(
		(result, child) =>
			result.slice(0, child.startIndex - startIndex) + literalText(child) + result.slice(child.endIndex - startIndex),
		text,
	);
}

/**
 * Finds the simple commands in a syntax tree. The grammar is more forgiving than bash, and in places it skips or joins
 * text, so every word is read again and every gap between nodes is checked.
 */
class Reader implements Syntax {
	readonly commands: SimpleCommand[] = [];
	unclear?: string;
	readonly #source: string;
	readonly #home: string;
	readonly #salvaged = new Set<number>();
	#operator: Operator = ';';
	#depth = 0;

	constructor(source: string, home: string) {
		this.#source = source;
		this.#home = home;
	}

	/** `trailing` are redirections that the grammar hung on a whole list, though they belong to its last command. */
	visit(node: Node, trailing: Node[] = []): void {
		if (this.#depth >= maxNesting) this.unclear = `it nests or chains more than ${maxNesting} deep`;
		else {
			this.#depth++;
			this.#statement(node, trailing);
			this.#depth--;
		}
	}

	#statement(node: Node, trailing: Node[]): void {
		const {type, children} = node;
		const [first, ...rest] = children;
		if (simple.test(type)) this.#command([...(type === 'variable_assignment' ? [node] : children), ...trailing]);
		else if (type === 'redirected_statement' && first) {
			if (isRedirect(first)) this.#command([...children, ...trailing]);
			else {
				this.#checkGap(first, rest[0], /^[ \t]*$/);
				this.visit(first, [...rest, ...trailing]);
			}
		} else if (/^(list|pipeline|negated_command)$/.test(type)) this.#sequence(children, trailing);
		else {
			const start = this.commands.length;
			if (trailing.length > 0)
				this.#command(
					trailing.filter(each => !this.#hasContinuation(each)),
					true,
				);
			this.#compound(node);
			const moves = this.commands.slice(start).some(({words}) => words[0]?.text === 'cd');
			if (moves && /^(for|while)_/.test(type)) this.#markUnclear(node);
		}
	}

	#hasContinuation(redirect: Node): boolean {
		if (redirect.type !== 'heredoc_redirect' || redirect.childCount === 4) return false;
		this.#salvage(redirect);
		return true;
	}

	#compound(node: Node): void {
		const {type, children, lastChild} = node;
		this.#join(';');
		if (type === 'for_statement' && /^for [a-z]+ in /.test(node.text) && lastChild) {
			const values = node.childrenForFieldName('value');
			this.#command([...children.slice(0, 3), ...values], false, true);
			const between = this.#source.slice(values.at(-1)?.endIndex, lastChild.startIndex);
			if (!/^[ \t]*[;\n][ \t\n]*$/.test(between)) this.#markUnclear(node);
			this.visit(lastChild);
		} else if ((blocks.test(type) || substitutions.includes(type)) && !/^\$?\(\(/.test(node.text)) {
			this.#sequence(children, []);
		} else this.#salvage(node);
		this.#join(';');
	}

	#sequence(nodes: Node[], trailing: Node[]): void {
		for (const [index, node] of nodes.entries()) {
			const next = nodes[index + 1];
			const startsLine = node.isNamed && next?.isNamed && !/^(comment|do_group|\w+_clause)$/.test(next.type);
			const needsBlank = (next?.type === 'comment' && node.isNamed) || /^[{!a-z]+$/.test(node.isNamed ? '' : node.type);
			this.#checkGap(node, next, startsLine ? /^[ \t]*\n[ \t\n]*$/ : needsBlank ? /^[ \t\n]+$/ : /^[ \t\n]*$/);
			if (node.type === 'comment') continue;
			if (node.isNamed) this.visit(node, next ? [] : trailing);
			else if (node.type === '&&') this.#join('&&');
			else if (/^\|&?$/.test(node.type)) this.#join('|');
			else if (/^(\|\||!)$/.test(node.type)) this.#join('||');
			else if (punctuation.test(node.type)) this.#join(';');
			else this.#markUnclear(node);
			if (node.isNamed && next?.isNamed) this.#join(';');
		}
	}

	/** A `loopHead` is read for its substitutions and wildcards, as if it were given to `:`. */
	#command(nodes: Node[], onlyRedirects = false, loopHead = false): void {
		const continuation: Node[] = [];
		const tokens = nodes.flatMap(node => this.#tokenize(node, continuation));
		const command: SimpleCommand = {source: '', assignments: [], words: [], redirections: [], operator: ';'};
		const written: string[] = [];
		for (const [index, token] of tokens.entries()) {
			const [previous, next] = [tokens[index - 1], tokens[index + 1]];
			const couldBeDescriptor = token.type !== 'file_descriptor' && /^(\d+|\{.*\})$/.test(token.text);
			const mayTouch = isRedirectOperator(token) || (next && isRedirectOperator(next) && !couldBeDescriptor);
			this.#checkGap(token, next, mayTouch ? /^[ \t]*$/ : /^[ \t]+$/);
			if (token.type === 'heredoc_start' || (token.type === 'file_descriptor' && /^\d+$/.test(token.text))) continue;
			if (isRedirectOperator(token)) {
				if (!/^(&?>>?|>\||[<>]&-?|<|<<[<-]?)$/.test(token.type) || (!next && !token.type.endsWith('&-')))
					this.#markUnclear(token);
				continue;
			}
			const words = this.#read(token);
			if (previous && isRedirectOperator(previous) && !previous.type.endsWith('&-')) {
				if (previous.type === '<<<' || (previous.type.endsWith('&') && /^(\d+|-)$/.test(token.text))) continue;
				const access = previous.type.includes('>') ? 'write' : 'read';
				command.redirections.push(...words.map(target => ({access, target}) as const));
				continue;
			}
			written.push(token.text);
			if (command.words.length === 0 && /^[A-Za-z_]\w*\+?=/.test(token.text)) command.assignments.push(token.text);
			else command.words.push(...words);
		}
		if (loopHead) command.words.splice(0, 3, {text: ':'});
		else if (reserved.test(command.words[0]?.text ?? '') || (onlyRedirects && written.length > 0))
			this.#markUnclear(nodes[0]);
		this.commands.push({...command, source: written.join(' '), operator: this.#operator});
		this.#operator = '&&';
		this.#sequence(continuation, []);
	}

	/** The grammar puts the rest of a here-document's first line inside it; what is no redirection goes to `continuation`. */
	#tokenize(node: Node, continuation: Node[]): Node[] {
		const within = (nodes: Node[]) => nodes.flatMap(child => this.#tokenize(child, continuation));
		if (node.type !== 'heredoc_redirect')
			return isRedirect(node) || /^(unary|binary)_expression$/.test(node.type) ? within(node.children) : [node];
		const line = node.children.filter(({type}) => type !== 'heredoc_body' && type !== 'heredoc_end');
		if (!this.#isInert(node, line)) this.#salvage(node.children.find(({type}) => type === 'heredoc_body') ?? node);
		const end = line.findIndex(({type}) => /^(pipeline|&&|\|\|)$/.test(type));
		if (end === -1) return within(line);
		this.#checkGap(line[end - 1], line[end], /^[ \t]*$/);
		continuation.push(...line.splice(end));
		return within(line);
	}

	/** Whether bash would end the here-document where the grammar did, and run nothing inside it. */
	#isInert(heredoc: Node, line: Node[]): boolean {
		const [, quote, mark] = /^(['"]?)(\w+)\1$/.exec(line.find(({type}) => type === 'heredoc_start')?.text ?? '') ?? [];
		const lineEnd = line.at(-1)?.endIndex;
		const [restOfLine = '', ...body] = this.#source.slice(lineEnd, heredoc.endIndex).split('\n');
		const last = line.some(({type}) => type === '<<-') ? body.pop()?.replace(/^\t+/, '') : body.pop();
		return (
			mark !== undefined &&
			last === mark &&
			/^[ \t]*$/.test(restOfLine) &&
			/^\n?$/.test(this.#source.charAt(heredoc.endIndex)) &&
			!/\n|<</.test(this.#source.slice(line.find(isRedirectOperator)?.endIndex, lineEnd)) &&
			!body.some(text => text.trimStart().startsWith(mark) || (!quote && /[`$]|\\$/.test(text)))
		);
	}

	#read(node: Node): Word[] {
		const inner = new Map(node.descendantsOfType(substitutions).map(each => [each.firstChild?.endIndex, each]));
		const {text, startIndex} = node;
		const words = readWord(text, {
			home: this.#home,
			substitutionAt: offset => {
				const found = inner.get(startIndex + offset + (text[offset] === '`' ? 1 : 2));
				if (!found) return undefined;
				// Bash ends backquotes before it looks at quotes or comments, and unescapes what they hold.
				if (text[offset] === '`' && !/^\s*`[^`\\#'"\n]*`$/.test(found.text)) return undefined;
				this.visit(found);
				this.#join('||');
				return found.endIndex - startIndex - offset;
			},
		});
		if (!words) this.#salvage(node);
		return words ?? [{text, unknown: true}];
	}

	/** Gives up on a node, but still finds the commands in it, for deny rules. */
	#salvage(node: Node): void {
		this.#markUnclear(node);
		let end = 0;
		for (const command of node.descendantsOfType('command')) {
			if (command.startIndex < end || command.equals(node) || this.#salvaged.has(command.id)) continue;
			end = command.endIndex;
			this.#salvaged.add(command.id);
			this.visit(command);
		}
	}

	#checkGap(before: Node | undefined, after: Node | undefined, expected: RegExp): void {
		if (!before || !after) return;
		if (!expected.test(this.#source.slice(before.endIndex, after.startIndex).replaceAll('\\\n', '')))
			this.#markUnclear(after);
	}

	#join(operator: Operator): void {
		if (operators.indexOf(operator) > operators.indexOf(this.#operator)) this.#operator = operator;
	}

	#markUnclear(node: Node | undefined): void {
		this.unclear ??= `the shell syntax near ${JSON.stringify(node?.text.slice(0, 40))} is not understood`;
	}
}

export function readSyntax(parser: Parser, source: string, home: string): Syntax {
	if (source.length > maxCommandLength)
		return {commands: [], unclear: `it is longer than ${maxCommandLength.toLocaleString('en')} characters`};
	const syntax = withTree(parser, source, root => {
		const reader = new Reader(source, home);
		const margins = source.slice(0, root.firstChild?.startIndex) + source.slice(root.lastChild?.endIndex);
		if (/[^\P{Cc}\t\n]/u.test(source)) reader.unclear = 'it holds control characters';
		else if (root.hasError || /[^ \t\n]/.test(margins)) reader.unclear = 'its shell syntax is not understood';
		reader.visit(root);
		return reader;
	});
	return syntax ?? {commands: [], unclear: 'it is too intricate'};
}
