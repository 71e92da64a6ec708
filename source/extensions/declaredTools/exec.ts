import path from 'node:path';
import * as z from 'zod/mini';
import {commandLine} from '../../base/text.ts';
import type {Params} from '../../toolkit/styles.ts';
import type {Field} from './field.ts';
import {type Launch, programAction} from './launch.ts';
import {type Compiler, type Scope, scalarList, scalarMap, timeout} from './resource.ts';
import {asText, type Placeholder, Template} from './template.ts';

const wrapper = /^(env|sudo|doas|exec|command|builtin|time|timeout|nice|nohup|xargs|npx|uv|busybox)$/;
/** Their first operand is code, or names it. */
const interpreter = /^((ba|da|z|k|fi)?sh|python[\d.]*|node|deno|bun|tsx|perl|ruby|php|lua|[gm]?awk|sed|jq|source|\.)$/;
/** Any operand may be code. */
const evaluator = /^(eval|trap|alias|let|ssh|su|watch|psql|mysql|sqlite3)$/;
const codeOption = /^(-[a-z]*[ce]|--eval|--command|--expression)$/;

/** Whether the word that follows `before` on a command line would be run, as far as well-known programs go. */
export function isCodePosition(before: string[]): boolean {
	const names = before.map(word => path.basename(word));
	if (names.every(name => wrapper.test(name))) return true;
	const runsCode = (name: string) => interpreter.test(name) || evaluator.test(name);
	const start = wrapper.test(names[0] ?? '') ? names.findIndex(runsCode) : 0;
	const program = names[start] ?? '';
	if (!interpreter.test(program)) return evaluator.test(program);
	const rest = before.slice(start + 1);
	return rest.every(word => word.startsWith('-')) || codeOption.test(rest.at(-1) ?? '');
}

/** `echo` aside, a program would take such a word as an option, and some options run commands or write files. */
export function assertOperand(word: string, before: string[]): void {
	if (/^-[^\d.\s]/.test(word) && !before.includes('--') && !/^(echo|printf)$/.test(before[0] ?? ''))
		throw new Error(`The argument "${word}" starts with a dash, so the program would read it as an option.`);
}

const tokens =
	/(?<=^|[\s;&|(])#.*|\\[\s\S]|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\$\{\w+\}|<<|\$?\(\(|\$['{[]|\[\[|[<>]&?|[\w/.=-]+|[\s\S]/g;
/** Past these, quoting follows other rules, or a variable's value is evaluated. */
const beyondReading = /^(<<|\$?\(\(|\$['{[]$|\[\[|[`'"]$|".*(`|\$\([^)]*"$|\$\{[^}]*"$))/s;
const startsCommand = /^(if|then|else|elif|do|while|until|!|\{|\w+=.*)$/s;

/** Turns each placeholder in a shell script into a quoted variable. */
export function shellLaunch(script: Template): (args: Params) => Launch {
	const take = script.cursor();
	const uses: Array<Placeholder & {text: string; name: string; before?: string[]}> = [];
	let words: string[] = [];
	let [word, isLost] = ['', false];
	for (const {0: token, index: start} of script.masked().matchAll(tokens)) {
		const end = start + token.length;
		const inside = take(end);
		if (token.startsWith('#') && !word) continue;
		for (const placeholder of inside) {
			const refuse = (where: string) =>
				script.field.problem(
					`a placeholder ${where} cannot be made safe; make it a word of its own, or pass it through env`,
					placeholder.start,
				);
			const isQuoted = /^['"]/.test(token);
			if (isLost || token.startsWith('\\') || script.text[placeholder.start - 1] === '$')
				throw refuse('after a here-document, backquote, backslash, $ or arithmetic');
			if (isQuoted && token.length !== placeholder.end - placeholder.start + 2) throw refuse('inside a longer string');
			const prefix = word + (isQuoted ? '' : token.slice(0, placeholder.start - start));
			const isAssigned = words.length === 0 && /^\w+=/.test(prefix);
			if (!isAssigned && isCodePosition(words)) throw refuse('that would be run as code');
			const name = `INKLING_ARGUMENT_${uses.length}`;
			const before = prefix ? undefined : [...words];
			uses.push({...placeholder, ...(isQuoted && {start, end}), name, before, text: `"\${${name}}"`});
		}
		isLost ||= beyondReading.test(token);
		if (!/^([\s;&|()]|\\\n)$/.test(token)) {
			word += token;
			continue;
		}
		if (word && (words.length > 0 || !startsCommand.test(word))) words.push(word.replace(/['"]/g, ''));
		word = '';
		if (/^[\n;&|(]$/.test(token)) words = [];
	}
	const code = script.splice(uses);
	return args => {
		const env = uses.map(({name, read, before}) => {
			const text = asText(read(args));
			if (before) assertOperand(text, before);
			return [name, text];
		});
		return {file: 'sh', args: ['-c', code], env: Object.fromEntries(env)};
	};
}

const text = z.optional(z.string().check(z.minLength(1)));
const schema = z.strictObject({command: text, script: text, args: scalarList, env: scalarMap, stdin: text, timeout});

function directLaunch(field: Field, scope: Scope): (args: Params) => Launch {
	const members = field.at('args').entries();
	const templates = [field.at('command'), ...members.map(([, member]) => member)].map(
		member => new Template(member, scope),
	);
	const written = templates.map(each => each.text);
	for (const [index, each] of templates.entries()) {
		if (each.firstArgument && isCodePosition(written.slice(0, index)))
			throw each.field.problem('an argument here would be run as code; pass it in a later entry, or through env');
	}
	return args => {
		const [file = '', ...rest] = templates.flatMap((each, index) => {
			const value = each.value(args);
			const words = (Array.isArray(value) ? value : value === undefined ? [] : [value]).map(asText);
			if (each.firstArgument && !each.text.startsWith('-'))
				for (const word of words) assertOperand(word, written.slice(0, index));
			return words;
		});
		return {file, args: rest};
	};
}

export const compile: Compiler = (field, scope) => {
	const {command, script, args, stdin, timeout} = field.read(schema);
	if (!command === !script || (script && args))
		throw field.problem('exec takes either a command, with or without args, or a script');
	const launch = args
		? directLaunch(field, scope)
		: shellLaunch(new Template(field.at(script ? 'script' : 'command'), scope));
	const input = stdin ? new Template(field.at('stdin'), scope) : undefined;
	if (input?.firstArgument && command && isCodePosition(args ? [command, ...args.map(String)] : command.split(/\s+/)))
		throw input.field.problem(`${command} would run its input as code, so an argument cannot go there`);
	return {
		...programAction(field, scope, timeout, values => ({...launch(values), input: input?.fill(values)})),
		command: args ? commandLine([command, ...args].map(asText)) : (script ?? command),
	};
};
