import {existsSync, realpathSync} from 'node:fs';
import path from 'node:path';
import picomatch from 'picomatch';
import {UsageError} from '../protocol/errors.ts';
import {foldName, isWithin, withSlashes} from '../protocol/paths.ts';
import type {RuleLists} from '../settings/settings.ts';
import type {Places} from './concerns.ts';
import {isKnownSubject, subjectOf} from './subjects.ts';

/** `Write(src/**)` has the name `write`, the subject `edit` and the pattern `src/**`. */
export type Rule = {text: string; name: string; subject: string; pattern?: string};

type Anchor = [folder: string, glob: string];

export type Rules = Record<keyof RuleLists, Rule[]>;

/** A rule that Inkling made itself, or whose sense is still to be checked. */
export function readRule(text: string): Rule {
	const [, written, pattern] = /^\s*([\w*-]+)\s*(?:\(\s*(\S.*)\))?\s*$/s.exec(text) ?? [];
	if (!written)
		throw new UsageError(
			`"${text}" is not a rule; write one at a time, like Bash(npm test *), Edit(src/**) or a tool's name.`,
		);
	const name = written.toLowerCase();
	return {text, name, subject: subjectOf(name), pattern: pattern?.trim()};
}

/** Whether the rule's own bracket closes early, and another rule follows. */
function joinsRules({subject, pattern = ''}: Rule): boolean {
	const literals = subject === 'bash' ? /\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs : /\\./gs;
	let depth = 0;
	for (const [bracket] of pattern.replace(literals, '_').matchAll(/[()]/g)) {
		depth += bracket === '(' ? 1 : -1;
		if (depth < 0) return /\)[\s,;]*[\w*-]+[^()]*\(/.test(pattern);
	}
	return false;
}

/** Refuses what would be accepted and then match nothing. */
export function parseRule(text: string): Rule {
	const rule = readRule(text);
	if (joinsRules(rule)) throw new UsageError(`"${text}" holds several rules; give each one separately.`);
	// Other tools are known only once the set-up has loaded, but a capital marks a name that is meant to be built in.
	if (rule.pattern && /^\s*[A-Z]/.test(text) && !isKnownSubject(rule.subject))
		throw new UsageError(
			`"${text}" has an unknown subject; use Read, Edit, Delete, Bash, or a tool's name in lower case.`,
		);
	return rule;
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
export function namesTool({name, subject}: Rule, tool: string): boolean {
	const own = tool.toLowerCase();
	return own === subject || matchesWildcard(name, own) || (name.startsWith('mcp__') && own.startsWith(`${name}__`));
}

/** The rules that name nothing among `tools`, most likely because they are misspelt. */
export function idleRules({deny, ask, allow}: Rules, tools: string[]): Rule[] {
	return [...deny, ...ask, ...allow].filter(
		rule => !isKnownSubject(rule.subject) && !tools.some(tool => namesTool(rule, tool)),
	);
}

/** A trailing ` *`, or the older `:*`, also matches no arguments at all. */
export function matchesCommand(pattern: string, command: string): boolean {
	const modern = pattern.replace(/:\*$/, ' *');
	return matchesWildcard(modern, command) || (modern.endsWith(' *') && matchesWildcard(modern.slice(0, -2), command));
}

/** On macOS `/tmp` and `/etc` are links into `/private`. Links further down are not followed: a command could make one. */
function fromRoot(root: string, glob: string): Anchor[] {
	const [top = '', ...rest] = glob.split('/');
	const named = path.join(root, top);
	const real = existsSync(named) ? realpathSync.native(named) : named;
	const anchors: Anchor[] = [[root, glob]];
	return real === named ? anchors : [...anchors, [real, rest.join('/')]];
}

/** The folders that a path pattern may start from, each with the rest of the pattern. */
export function anchorsOf(pattern: string, {project, home}: Places): Anchor[] {
	const glob = pattern.replace(/(?<=.)\/$/s, '');
	const {root} = path.parse(project);
	if (glob.startsWith('//')) return fromRoot(root, glob.slice(2));
	if (glob.startsWith('~/')) return [[home, glob.slice(2)]];
	// Other assistants read one leading slash as the project; a shell user means the root.
	if (glob.startsWith('/')) return [[project, glob.slice(1)], ...fromRoot(root, glob.slice(1))];
	const [climb = ''] = /^(\.\.?(\/|$))*/.exec(glob) ?? [];
	if (climb || glob.includes('/')) return [[path.resolve(project, climb), glob.slice(climb.length) || '**']];
	return [[project, `**/${glob}`]];
}

const globSyntax = /[\\*?[\]{}()!+@|"^$]/g;

/** Stands in for a character of glob syntax, in pattern and path alike, since picomatch misreads some escapes. */
const disguised = (text: string) =>
	text.replace(globSyntax, character => String.fromCharCode(0xdc00 + character.charCodeAt(0)));

/** Only `*`, `?`, `{a,b}` and `[ab]` are syntax, and brackets also match themselves, as in `app/[...slug]`. */
function matcherFor(glob: string): (file: string) => boolean {
	const plain = glob.replace(/\\(.?)|[()+@|"$]|(?<!\[)[!^]/gs, (whole, escaped) => disguised(escaped || whole));
	const readings = [plain.replaceAll('[!', '[^'), plain.replace(/[[\]!^]/g, disguised)];
	const flags = process.platform === 'linux' ? 's' : 'si';
	const matches = picomatch(glob ? readings.flatMap(each => [each, `${each}/**`]) : '**', {dot: true, flags});
	return file => matches(disguised(file));
}

/** Compares rules and paths as `spell` writes them. */
function pathMatcher(spell: (name: string) => string) {
	const matchers = new WeakMap<Rule, Array<readonly [string, (file: string) => boolean]>>();
	return (rule: Rule, named: string, places: Places): boolean => {
		if (rule.pattern === undefined) return true;
		const compiled =
			matchers.get(rule) ??
			anchorsOf(rule.pattern, places).map(([folder, glob]) => [spell(folder), matcherFor(spell(glob))] as const);
		matchers.set(rule, compiled);
		const file = spell(named);
		return compiled.some(
			([folder, matches]) => isWithin(folder, file) && matches(withSlashes(path.relative(folder, file))),
		);
	};
}

/** As in `.gitignore`, a name with no slash matches at any depth, and a folder covers what it holds. */
export const matchesPath = pathMatcher(name => name);

const matchesFolded = pathMatcher(foldName);

/** For deny and ask rules, which must hold however the file system lets the name be spelt. */
export function restrictsPath(rule: Rule, file: string, places: Places): boolean {
	return matchesPath(rule, file, places) || matchesFolded(rule, file, places);
}

export function ruleForPath(subject: 'Read' | 'Edit' | 'Delete', file: string, {project}: Places): string {
	const literal = isWithin(project, file) ? `./${withSlashes(path.relative(project, file))}` : `/${withSlashes(file)}`;
	// A closing slash keeps a space at the end of the name from being trimmed.
	return `${subject}(${literal.replace(globSyntax, '\\$&').replace(/\s$/, '$&/')})`;
}
