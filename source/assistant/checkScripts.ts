import {readFileSync, statSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../base/errors.ts';
import {isRecord, parseOrUndefined} from '../base/json.ts';
import {isWithin} from '../base/paths.ts';
import {labelOf} from '../files/location.ts';
import {bashParser, literalText, withTree, wordNodes} from '../permissions/shell/syntax.ts';
import {inlineScripts} from '../permissions/shell/wrappers.ts';

/** Something that a check runs. `isDefinition`: it says what the check is, and is not code that may be under test. */
type Script = {text: string; isDefinition: boolean};

/** By a name for the user, such as `"test" in package.json`. */
export type CheckScripts = Map<string, Script>;

const maxScripts = 200;
const maxBytes = 2 ** 20;

const wrapper = /^(\w+=.*|env|time|timeout|nice|exec|command|cross-env|npx|uv|poetry|bundle|run|\d+[smh]?|-.*)$/s;
const packageManager = /^(npm|pnpm|yarn|bun)$/;
const shell = /^((ba|da|z)?sh|source|\.)$/;
const interpreter = /^(node|tsx|ts-node|deno|python[\d.]*|ruby|perl|php)$/;
const recipeFiles: Record<string, string[]> = {
	make: ['GNUmakefile', 'makefile', 'Makefile'],
	just: ['justfile', 'Justfile', '.justfile'],
};

const packageSettings = ['.npmrc', '.yarnrc', '.yarnrc.yml', 'pnpm-workspace.yaml'];
/** The lines of those that decide how a script runs, or whether it does. */
const runSetting =
	/^[ \t"']*(script-?shell|node-?options|ignore-?scripts|if-?present|workspaces?|yarn-?path|enable-?pre-?post-?scripts)\b.*/gim;

function read(file: string): string | undefined {
	return unlessFailing(() => {
		const stats = statSync(file);
		return stats.isFile() && stats.size <= maxBytes ? new TextDecoder().decode(readFileSync(file)) : undefined;
	});
}

/** Takes the flag, and gives its value, whether that follows `=` or is the next word. */
function takeOption(args: string[], flag: RegExp): string | undefined {
	const index = args.findIndex(word => flag.test(word.split('=', 1)[0] ?? ''));
	if (index === -1) return undefined;
	const [option = ''] = args.splice(index, 1);
	return option.includes('=') ? option.slice(option.indexOf('=') + 1) : args.splice(index, 1)[0];
}

const operandsIn = (args: string[]) => args.filter(word => !/^-|=/.test(word));

function rulesIn(text: string) {
	const rules = text.matchAll(/^([^\s#:=][^\n#:=]*):(?!=)([^\n;]*);?(.*(?:(?:\r?\n)+[\t ].*)*)/gm);
	return [...rules].map(([, names = '', needs = '', recipe = '']) => ({
		names: names.trim().split(/\s+/),
		needs: needs.trim().split(/\s+/),
		recipe: recipe.trim(),
	}));
}

/** Follows a command through the package scripts, recipes and files that it runs, as far as their words show. */
class ScriptFinder {
	readonly found: CheckScripts = new Map();
	readonly #project: string;

	constructor(project: string) {
		this.#project = project;
	}

	async follow(script: string, start: string): Promise<void> {
		const commands = withTree(await bashParser(), script, root =>
			root.descendantsOfType('command').map(command => wordNodes(command).map(literalText)),
		);
		let folder = start;
		for (const words of commands ?? []) {
			const [program = '', ...args] = words.slice(words.findIndex(word => !wrapper.test(word)) >>> 0);
			if (program !== 'cd') await this.#followCommand(program, args, folder);
			else if (args[0] && !args[0].includes('$')) folder = path.resolve(folder, args[0]);
		}
	}

	async #followCommand(program: string, args: string[], folder: string): Promise<void> {
		const name = path.basename(program);
		if (packageManager.test(name)) return this.#followPackage(args, folder);
		if (Object.hasOwn(recipeFiles, name)) return this.#followRecipes(recipeFiles[name] ?? [], args, folder);
		const words = args.map(text => ({text}));
		const inline = inlineScripts(name, words).flatMap(script => script?.text ?? []);
		for (const script of inline) await this.follow(script, folder);
		const isRunner = inline.length === 0 && (shell.test(name) || interpreter.test(name));
		const named = isRunner ? operandsIn(args) : program.includes('/') ? [program] : [];
		const file = named.map(each => path.resolve(folder, each)).find(each => read(each) !== undefined);
		if (!file) return;
		const text = read(file) ?? '';
		const isShell = isRunner ? shell.test(name) : /^(#!.*\b(ba|da|z)?sh\b|(?!#!))/.test(text);
		if (this.#add(file, '', {text, isDefinition: isShell}) && isShell) await this.follow(text, folder);
	}

	async #followPackage(args: string[], start: string): Promise<void> {
		let folder = path.resolve(start, takeOption(args, /^(--prefix|--cwd|--dir|-C)$/) ?? '');
		while (folder !== this.#project && isWithin(this.#project, folder) && !read(path.join(folder, 'package.json')))
			folder = path.dirname(folder);
		const file = path.join(folder, 'package.json');
		for (const settings of [folder, this.#project].flatMap(each => packageSettings.map(name => path.join(each, name))))
			this.#add(settings, '', {text: read(settings)?.match(runSetting)?.join('\n') ?? '', isDefinition: true});
		const manifest = parseOrUndefined(read(file) ?? '');
		const scripts = isRecord(manifest) && isRecord(manifest.scripts) ? manifest.scripts : {};
		const [given] = operandsIn(args).filter(word => !/^run(-script)?$/.test(word));
		const wanted = given === 't' ? 'test' : given;
		for (const name of wanted ? [`pre${wanted}`, wanted, `post${wanted}`] : []) {
			const text = scripts[name];
			if (typeof text === 'string' && this.#add(file, name, {text, isDefinition: true}))
				await this.follow(text, folder);
		}
	}

	async #followRecipes(usualNames: string[], args: string[], start: string): Promise<void> {
		const folder = path.resolve(start, takeOption(args, /^(-C|--directory)$/) ?? '');
		const given = takeOption(args, /^(-f|--file|--justfile)$/);
		const file = (given ? [given] : usualNames).map(name => path.resolve(folder, name)).find(read);
		if (!file) return;
		const text = read(file) ?? '';
		this.#add(file, '', {text, isDefinition: false});
		const rules = rulesIn(text);
		const named = operandsIn(args).filter(word => !/^\d+$/.test(word));
		const goals =
			named.length > 0
				? named
				: rules
						.flatMap(({names}) => names)
						.filter(name => /^\w/.test(name))
						.slice(0, 1);
		const targets = new Set(goals);
		for (const target of targets) {
			const own = rules.filter(({names}) => names.includes(target));
			const recipe = own.map(rule => rule.recipe).join('\n');
			// A rule that builds a file for the check may well be what the turn had to mend.
			const isDefinition = goals.includes(target) || /test|check|lint/.test(target);
			if (own.length === 0 || (isDefinition && !this.#add(file, target, {text: recipe, isDefinition}))) continue;
			for (const need of own.flatMap(rule => rule.needs)) targets.add(need);
			if (isDefinition) await this.follow(recipe.replace(/^\s*[@+-]+/gm, '').replaceAll('$(MAKE)', 'make'), folder);
		}
	}

	/** Whether it is new, and so still to be followed. */
	#add(file: string, part: string, script: Script): boolean {
		const label = labelOf(this.#project, file);
		const name = part ? `"${part}" in ${label}` : label;
		if (!isWithin(this.#project, file) || this.found.has(name) || this.found.size >= maxScripts) return false;
		this.found.set(name, script);
		return true;
	}
}

export async function scriptsOfCheck(command: string, project: string): Promise<CheckScripts> {
	const finder = new ScriptFinder(project);
	// A script that is nested too deeply to read must not stop the turn.
	await finder.follow(command, project).catch(() => {});
	return finder.found;
}

/** `isRewritten`: a definition that the check began with is not what it was, so a pass says nothing of the old check. */
export function compareScripts(before: CheckScripts, after: CheckScripts): {names: string[]; isRewritten: boolean} {
	const differs = (name: string) => (before.get(name)?.text ?? '') !== after.get(name)?.text;
	const changed = [...after.keys()].filter(differs);
	const gone = [...before.keys()].filter(name => !after.has(name));
	const isRewritten = [...changed, ...gone].some(name => before.get(name)?.isDefinition);
	// What a changed script no longer runs has not itself changed.
	return {names: changed.length > 0 ? changed : gone, isRewritten};
}
