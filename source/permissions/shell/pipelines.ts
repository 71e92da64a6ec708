import type {Node} from 'web-tree-sitter';
import {unlessFailing} from '../../base/errors.ts';
import {bashParser, reserved, withTree} from './syntax.ts';

/** Where a pipeline stands in its script, and the text of each of its commands. */
export type Pipeline = {start: number; end: number; stages: string[]};

/** The words of each stage, and the operator that follows them all. */
type Run = {stages: Node[][]; operator?: string};

/** The grammar nests these by other rules than bash does, so only the order of their tokens is relied on. */
const flattened = /^(list|pipeline|redirected_statement|negated_command|command|\w+_redirect|ERROR)$/;
const skipped = /^(comment|heredoc_body|heredoc_end)$/;
const operator = /^(&&|\|\||;;?&?|&)$/;

const tokensOf = (node: Node): Node[] =>
	flattened.test(node.type) ? node.children.flatMap(tokensOf) : skipped.test(node.type) ? [] : [node];

/** The statements inside a compound command, apart from its conditions. */
function bodyOf(node: Node): Node[] {
	const {type, children} = node;
	const after = (keyword: string) => children.slice(children.findIndex(child => child.type === keyword) + 1);
	if (type === 'if_statement' || type === 'elif_clause') return after('then').filter(child => child.type !== 'fi');
	if (type === 'else_clause') return after('else');
	if (type === 'case_item') return after(')');
	if (type === 'case_statement') return children.filter(child => child.type === 'case_item');
	if (/^(subshell|compound_statement|do_group)$/.test(type)) return children.slice(1, -1);
	return /(for|while)_statement$/.test(type) ? node.childrenForFieldName('body') : [];
}

function runsIn(statements: Node[], script: string): Run[] {
	const runs: Run[] = [];
	let run: Run | undefined;
	for (const token of statements.flatMap(tokensOf)) {
		const previous = run?.stages.at(-1)?.at(-1);
		const gap = previous ? script.slice(previous.endIndex, token.startIndex) : '';
		if (/(?<!\\)\n|#/.test(gap)) run = undefined;
		if (operator.test(token.type)) {
			if (run) run.operator = token.type;
			run = undefined;
			continue;
		}
		if (!run) {
			run = {stages: [[]]};
			runs.push(run);
		}
		if (token.type === '|' || token.type === '|&') run.stages.push([]);
		else run.stages.at(-1)?.push(token);
	}
	return runs;
}

function pipelinesAmong(statements: Node[], script: string): Pipeline[] {
	const runs = runsIn(statements, script);
	const firstWords = runs.flatMap(({stages}) => stages.map(([first]) => first?.text));
	// The grammar has taken a keyword for a program, or lost a command.
	if (firstWords.some(word => word === undefined || (word !== '!' && reserved.test(word)))) return [];
	const textOf = (tokens: Node[]) => script.slice(tokens[0]?.startIndex, tokens.at(-1)?.endIndex);
	return runs.flatMap(({stages, operator}, index) => {
		const tokens = stages.flat();
		const [first, last] = [tokens[0], tokens.at(-1)];
		const mayFail = operator === '||' && /^(true|:)$/.test(runs[index + 1]?.stages[0]?.[0]?.text ?? '');
		if (!first || !last || first.text === '!' || operator === '&' || mayFail) return [];
		const inner = tokens.map(bodyOf).flatMap(body => pipelinesAmong(body, script));
		if (stages.length === 1) return inner;
		return [...inner, {start: first.startIndex, end: last.endIndex, stages: stages.map(textOf)}];
	});
}

function isUnderstood(root: Node): boolean {
	const errors = root.descendantsOfType('ERROR');
	// The grammar stumbles on the pipe in `a <<END 2>&1 | b`, and keeps every token.
	const isHarmless = ({text, parent}: Node) => text === '|' && parent?.parent?.type === 'heredoc_redirect';
	return !root.hasError || (errors.length > 0 && errors.every(isHarmless));
}

/**
 * The pipelines that a script expects to succeed. That leaves out conditions, those after `!` or before `&` or
 * `|| true`, those in functions and substitutions, and all of a script that is not understood.
 */
export async function pipelinesIn(script: string): Promise<Pipeline[]> {
	const read = (root: Node) => (isUnderstood(root) ? pipelinesAmong(root.children, script) : []);
	const parser = await bashParser();
	// Deep nesting can overflow the stack.
	return unlessFailing(() => withTree(parser, script, read)) ?? [];
}
