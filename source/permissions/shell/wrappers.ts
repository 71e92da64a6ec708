import path from 'node:path';
import {foldName} from '../../base/paths.ts';
import type {Syntax} from './syntax.ts';
import type {Word} from './words.ts';

const wrappers =
	/^(env|sudo|doas|su|timeout|time|nice|ionice|nohup|setsid|stdbuf|flock|xargs|parallel|command|builtin|exec|find|watch|busybox|npx)$/;
const shells = /^(ba|da|z|k|a)?sh$/;
export const maxWrappedWords = 200;
const maxScriptDepth = 4;

/** The commands that one command could turn out to run. `hides` means there may be more. */
type WrappedCommands = {forms: string[]; hides: boolean};

/** On macOS, `RM` finds `rm`. */
const programName = (file: string) => foldName(path.basename(file));

/** Scripts that the command gives to a shell. `undefined` stands for one that arrives on stdin. */
export function inlineScripts(program: string, args: Word[]): Array<Word | undefined> {
	if (program === 'eval' || program === 'watch')
		return [{text: args.map(({text}) => text).join(' '), unknown: args.some(word => word.unknown)}];
	const operands = args.filter(({text}) => !text.startsWith('-'));
	const hasFlag = (flag: RegExp) => args.some(({text}) => flag.test(text));
	if (program === 'trap' || (program === 'env' && hasFlag(/^-S$/))) return operands;
	if ((shells.test(program) || /^(su|flock|npx)$/.test(program)) && hasFlag(/^-[a-z]*c[a-z]*$/)) return operands;
	return shells.test(program) && (operands.length === 0 || hasFlag(/^-s$/)) ? [undefined] : [];
}

function withoutGitOptions(args: string[]): string[] {
	const start = args.findIndex(
		(word, index) => !word.startsWith('-') && !/^(-[cC]|--git-dir|--work-tree)$/.test(args[index - 1] ?? ''),
	);
	return args.slice(Math.max(start, 0));
}

/** For deny and ask rules. A wrapper's flags are not parsed: any later word could start the command that it runs. */
export function wrappedCommands(words: Word[], parse: (script: string) => Syntax, depth = 0): WrappedCommands {
	const wraps = wrappers.test(programName(words[0]?.text ?? ''));
	const forms: string[] = [];
	let hides = words[0]?.glob !== undefined || (wraps && words.length > maxWrappedWords);
	for (const [index, word] of words.slice(0, wraps ? maxWrappedWords : 1).entries()) {
		const program = programName(word.text);
		const args = words.slice(index + 1);
		const texts = args.map(({text}) => text);
		forms.push(...[...new Set([word.text, path.basename(word.text), program])].map(name => [name, ...texts].join(' ')));
		if (program === 'git') forms.push([program, ...withoutGitOptions(texts)].join(' '));
		// What comes after the wrapped program's name is only its arguments.
		const isLate = words.slice(1, index).some(({text}) => /^[a-z][\w-]*$/.test(text) && !wrappers.test(text));
		hides ||= word.unknown === true && !isLate && !/^\w+=/.test(word.text);
		for (const script of inlineScripts(program, args)) {
			const syntax = script && !script.unknown && depth < maxScriptDepth ? parse(script.text) : undefined;
			const inner = syntax?.commands.map(command => wrappedCommands(command.words, parse, depth + 1)) ?? [];
			forms.push(...inner.flatMap(each => each.forms));
			hides ||= !syntax || syntax.unclear !== undefined || inner.some(each => each.hides);
		}
	}
	return {forms, hides};
}
