import path from 'node:path';
import picomatch from 'picomatch';
import {UsageError} from '../protocol/errors.ts';
import {isWithin, withSlashes} from '../protocol/paths.ts';
import type {RuleLists} from '../settings/settings.ts';
import type {Places} from './concerns.ts';
import {syntaxOf, unquoted} from './shell/words.ts';

/** `Edit(src/**)` has the subject `edit` and the pattern `src/**`. */
export type Rule = {text: string; subject: string; pattern?: string};

export type Rules = Record<keyof RuleLists, Rule[]>;

export function parseRule(text: string): Rule {
	const [, name, pattern] = /^\s*([\w*-]+)\s*(?:\((.+)\))?\s*$/s.exec(text) ?? [];
	if (!name)
		throw new UsageError(`"${text}" is not a rule; write one like Bash(npm test *), Edit(src/**) or a tool's name.`);
	const subject = name.toLowerCase();
	return {text, subject: subject === 'write' || subject === 'multiedit' ? 'edit' : subject, pattern: pattern?.trim()};
}

export function parseRules({allow, ask, deny}: RuleLists): Rules {
	return {allow: allow.map(parseRule), ask: ask.map(parseRule), deny: deny.map(parseRule)};
}

/** `*` stands for anything, and `\*` for a star. */
export function matchesWildcard(pattern: string, text: string): boolean {
	const [first = '', ...rest] = pattern.split(/(?<!\\)\*/).map(part => part.replaceAll('\\*', '*'));
	const last = rest.pop();
	if (last === undefined) return text === first;
	let position = text.startsWith(first) ? first.length : -1;
	for (const part of rest) {
		const found = position === -1 ? -1 : text.indexOf(part, position);
		position = found === -1 ? -1 : found + part.length;
	}
	return position !== -1 && text.length - last.length >= position && text.endsWith(last);
}

/** An MCP server's name, `mcp__files`, covers all its tools. */
export function namesTool({subject}: Rule, tool: string): boolean {
	const name = tool.toLowerCase();
	return matchesWildcard(subject, name) || (subject.startsWith('mcp__') && name.startsWith(`${subject}__`));
}

/** A trailing ` *`, or the older `:*`, also matches no arguments at all. */
export function matchesCommand(pattern: string, command: string): boolean {
	const modern = pattern.replace(/:\*$/, ' *');
	return matchesWildcard(modern, command) || (modern.endsWith(' *') && matchesWildcard(modern.slice(0, -2), command));
}

/** The folders that a path pattern may start from, each with the rest of the pattern. */
export function anchorsOf(pattern: string, {project, home}: Places): Array<[folder: string, glob: string]> {
	const glob = pattern.replace(/(?<=.)\/$/s, '');
	const {root} = path.parse(project);
	if (glob.startsWith('//')) return [[root, glob.slice(2)]];
	if (glob.startsWith('~/')) return [[home, glob.slice(2)]];
	// Other assistants read one leading slash as the project; a shell user means the root.
	if (glob.startsWith('/')) return [project, root].map(folder => [folder, glob.slice(1)]);
	const [climb = ''] = /^(\.\.?(\/|$))*/.exec(glob) ?? [];
	if (climb || glob.includes('/')) return [[path.resolve(project, climb), glob.slice(climb.length) || '**']];
	return [[project, `**/${glob}`]];
}

const globSyntax = /[\\*?[\]{}()!+@|"^$]/g;

/** Escaped names are compared as they are, since picomatch misreads some runs of escapes. */
function matcherFor(glob: string): (file: string) => boolean {
	if (glob.includes('\\') && syntaxOf(glob).search(globSyntax) === -1)
		return file => `${file}/`.startsWith(`${unquoted(glob)}/`);
	const flags = process.platform === 'linux' ? 's' : 'si';
	return picomatch(glob ? [glob, `${glob}/**`] : '**', {dot: true, nonegate: true, flags});
}

const matchers = new WeakMap<Rule, Array<readonly [string, (file: string) => boolean]>>();

/** As in `.gitignore`, a name with no slash matches at any depth, and a folder covers what it holds. */
export function matchesPath(rule: Rule, file: string, places: Places): boolean {
	if (rule.pattern === undefined) return true;
	const compiled =
		matchers.get(rule) ?? anchorsOf(rule.pattern, places).map(([folder, glob]) => [folder, matcherFor(glob)] as const);
	matchers.set(rule, compiled);
	return compiled.some(
		([folder, matches]) => isWithin(folder, file) && matches(withSlashes(path.relative(folder, file))),
	);
}

export function ruleForPath(subject: 'Read' | 'Edit' | 'Delete', file: string, {project}: Places): string {
	const literal = isWithin(project, file) ? `./${withSlashes(path.relative(project, file))}` : `/${withSlashes(file)}`;
	// A closing slash keeps a space at the end of the name from being trimmed.
	return `${subject}(${literal.replace(globSyntax, '\\$&').replace(/\s$/, '$&/')})`;
}
