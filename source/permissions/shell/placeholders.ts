import path from 'node:path';
import type {Node} from 'web-tree-sitter';
import {bashParser, isRedirectOperator, literalText, withTree, wordNodes} from './syntax.ts';

export type Span = {start: number; end: number};

/** Places where quoting follows other rules, or where the shell would evaluate a value. */
export const hazards = {
	arithmetic: 'in arithmetic or an array index',
	expansion: 'inside braces that follow a $',
	backquotes: 'inside backquotes',
	heredoc: 'in a here-document',
	escaped: 'right after a backslash or a $',
	unparsed: 'in or after shell syntax that is not understood',
};

/** Where a placeholder stands in a shell script. */
export type ShellContext = {
	hazard?: keyof typeof hazards;
	/** The quotes that are open there. `#` is a comment. */
	quote?: '"' | "'" | "$'" | '#';
	/** The outermost quoted string around it, even beyond a substitution. */
	string?: Span;
	/** It is in an argument or a list, where several words could stand, and not in an assignment or a redirection. */
	takesWords?: boolean;
	startsWord?: boolean;
	endsWord?: boolean;
	/** The earlier words of its command. */
	before: string[];
	runner?: CodeRunner;
};

/** An `interpreter` runs one operand as code, and an `evaluator` any. The `shell` takes a word for a program's name. */
type CodeRunner = 'shell' | 'interpreter' | 'evaluator';

const wrapper = /^(env|sudo|doas|exec|command|builtin|time|timeout|nice|nohup|xargs|npx|uv|busybox)$/;
const interpreter = /^((ba|da|z|k|fi)?sh|python[\d.]*|node|deno|bun|tsx|perl|ruby|php|lua|[gm]?awk|sed|jq|source|\.)$/;
const evaluator = /^(eval|trap|alias|let|ssh|su|watch|psql|mysql|sqlite3)$/;
const codeOption = /^(-[a-z]*[ce]|--eval|--command|--expression)$/;
/** These go on to a variable's name, and bash evaluates an index in one. */
const beforeVariableName =
	/^((export|readonly|local|declare|typeset|unset)( .*)?|read( -r)?|(printf|test|\[\[?)( .*)? -v)$/s;

/** What would run the word that follows `before` on a command line, as far as well-known programs go. */
export function codeRunner(before: string[]): CodeRunner | undefined {
	const names = before.map(word => path.basename(word));
	if (names.every(name => wrapper.test(name))) return 'shell';
	const runsCode = (name: string) => interpreter.test(name) || evaluator.test(name);
	const start = wrapper.test(names[0] ?? '') ? names.findIndex(runsCode) : 0;
	const program = names[start] ?? '';
	if (!interpreter.test(program)) return evaluator.test(program) ? 'evaluator' : undefined;
	const rest = before.slice(start + 1);
	return rest.every(word => word.startsWith('-')) || codeOption.test(rest.at(-1) ?? '') ? 'interpreter' : undefined;
}

const quotes: Record<string, ShellContext['quote']> = {string: '"', raw_string: "'", ansi_c_string: "$'", comment: '#'};
const statement =
	/^(command|(declaration|unset|test)_command|(redirected|for|case)_statement|program|\w+_substitution)$/;

/** The node, and then each one around it. */
const lineage = (node: Node | null): Node[] => (node ? [node, ...lineage(node.parent)] : []);

const hasErrorBefore = (node: Node, end: number): boolean =>
	node.startIndex <= end &&
	(node.isError || node.isMissing || (node.hasError && node.children.some(child => hasErrorBefore(child, end))));

/** The hazard that `node` is for what stands in `child`. */
function hazardIn(node: Node, child: Node | undefined): ShellContext['hazard'] {
	const {type, children} = node;
	const has = (text: RegExp) => children.some(each => text.test(each.text));
	if (/^heredoc_(start|body|end)$/.test(type)) return 'heredoc';
	if (type === 'command_substitution' && has(/^\s*\$?`$/)) return 'backquotes';
	if (type === 'expansion') return has(/^:$/) ? 'arithmetic' : 'expansion';
	const comparesNumbers = type === 'binary_expression' && has(/^-(eq|ne|lt|le|gt|ge)$/);
	const isArithmetic =
		type === 'subscript' ||
		(has(/^\s*(\$?\(\(|\$\[)$/) && child?.type !== 'do_group') ||
		(comparesNumbers && lineage(node).find(each => each.type === 'test_command')?.firstChild?.type === '[[') ||
		(type === 'declaration_command' && has(/^-\w*[inaA]/)) ||
		(type === 'array' && child?.text.startsWith('['));
	return isArithmetic ? 'arithmetic' : undefined;
}

/** The grammar hangs redirections on a whole list, and counts the arguments that follow one as part of it. */
function commandWords(node: Node): Node[] {
	if (/^(list|pipeline|negated_command)$/.test(node.type) && node.lastChild) return commandWords(node.lastChild);
	const isTarget = ({previousSibling}: Node) => previousSibling !== null && isRedirectOperator(previousSibling);
	if (node.type === 'redirected_statement') return node.children.flatMap(commandWords);
	return wordNodes(node).filter(
		word =>
			!(word.parent?.type.endsWith('_redirect') && (isTarget(word) || word.type === 'file_descriptor')) &&
			word.type !== 'variable_assignment',
	);
}

function wordContext(nodes: Node[], {start, end}: Span): ShellContext {
	const owner = nodes.find(({type}) => statement.test(type));
	const covers = (node: Node) => node.startIndex <= start && start < node.endIndex;
	const word = owner && wordNodes(owner).find(covers);
	if (!owner || !word) return {before: [], hazard: 'unparsed'};
	const words = commandWords(owner);
	const isInput = word.parent?.type === 'herestring_redirect';
	const before = words.filter(each => isInput || each.endIndex <= start).map(literalText);
	const isArgument = words.some(covers);
	// In `[[ ]]` and `case`, a second word would be syntax.
	const takesWords = nodes[2]?.type === 'array' || (isArgument && !/^(\[\[|case)$/.test(before[0] ?? ''));
	const runner = beforeVariableName.test(before.join(' ')) ? 'evaluator' : codeRunner(before);
	return {
		before,
		takesWords,
		startsWord: /^['"]?$/.test(word.text.slice(0, start - word.startIndex)),
		endsWord: /^['"]?$/.test(word.text.slice(end - word.startIndex)),
		runner: isInput ? runner && 'evaluator' : isArgument ? runner : undefined,
	};
}

function contextAt(root: Node, masked: string, span: Span): ShellContext {
	const nodes = lineage(root.descendantForIndex(span.start + 1, span.start + 2));
	const [leaf, parent] = nodes;
	const innermost = nodes.find(({type}) => type in quotes || statement.test(type));
	const quote = quotes[innermost?.type ?? ''];
	const outermost = nodes.findLast(({type}) => type in quotes);
	const string = outermost && {start: outermost.startIndex, end: outermost.endIndex};
	const isVariable = parent?.type === 'simple_expansion' && leaf?.startIndex === span.start + 1;
	const isEscaped = quote !== "'" && quote !== '#' && /((?<!\\)(\\\\)*\\|(?<!\\)\$)$/.test(masked.slice(0, span.start));
	// After a plain argument `=~`, the grammar reads a pattern where bash reads quotes and expansions.
	const followsFalsePattern = root
		.descendantsOfType('regex')
		.some(each => each.parent?.type === 'command' && each.startIndex < span.end);
	const isMisread = hasErrorBefore(root, span.end) || followsFalsePattern || (!isVariable && (!quote || quote === '"'));
	const hazard =
		nodes.map((node, index) => hazardIn(node, nodes[index - 1])).findLast(Boolean) ??
		(isEscaped ? 'escaped' : isMisread ? 'unparsed' : undefined);
	return hazard || quote === '#' ? {before: [], hazard, quote} : {...wordContext(nodes, span), quote, string};
}

/** Finds where each placeholder stands, by parsing the script with a variable of the same length in its place. */
export async function withShellContexts<Placeholder extends Span>(
	script: string,
	placeholders: Placeholder[],
): Promise<Array<Placeholder & ShellContext>> {
	if (placeholders.length === 0) return [];
	const masked = placeholders.reduce(
		(text, {start, end}) => text.slice(0, start) + '$'.padEnd(end - start, 'x') + text.slice(end),
		script,
	);
	const found = withTree(await bashParser(), masked, root =>
		placeholders.map(each => ({...each, ...contextAt(root, masked, each)})),
	);
	return found ?? placeholders.map(each => ({...each, before: [], hazard: 'unparsed'}));
}
