import {messageOf} from '../../base/errors.ts';
import {type Location, realLocation} from '../../files/location.ts';
import type {Places} from '../../files/places.ts';
import {isOffLimits} from '../judgeFile.ts';
import type {Policy} from '../ruling.ts';
import {exists, FileFinder, mayBeBareRepository} from './files.ts';
import {type Reading, readingOf} from './readOnly.ts';
import {bashParser, readSyntax, type SimpleCommand} from './syntax.ts';
import type {Word} from './words.ts';
import {patternFor, type WrappedCommands, wrappedCommands} from './wrappers.ts';

/** One simple command. */
export type Part = WrappedCommands & {
	/** The ways to write it that an allow rule may match; the first is as it was written. */
	spellings: [string, ...string[]];
	readOnly: boolean;
	/** What "always" would allow. */
	pattern?: string;
};

/**
 * `list` shows no more than names. `mention` is an existing file given to a program that is not known. `search` is one
 * that a recursive search would come upon.
 */
export type Touch = {access: 'read' | 'search' | 'list' | 'mention' | 'write'; location: Location};

/** All that permission needs to know of a command line. With `unclear`, the rest is incomplete. */
export type Script = {parts: Part[]; touches: Touch[]; unclear?: string};

const maxFolders = 32;
const harmlessAssignment = /^(CI|NO_COLOR|FORCE_COLOR|LANG|LC_ALL|TZ|NODE_ENV)=[\w.-]*$/;
const harmlessDevice = /^\/dev\/(null|stdin|stdout|stderr)$/;
/** Other variables may hold keys. */
const privateVariable = /\$(?![('?]|\{?(PWD|HOME|PATH|USER|SHELL|[a-z]+)\b)/;

/** Drops what changes nothing about which program runs, or how far it reaches. */
function essenceOf({assignments, words}: SimpleCommand): Word[] | undefined {
	if (!assignments.every(each => harmlessAssignment.test(each))) return undefined;
	const isTimed = words[0]?.text === 'timeout' && /^\d+[smh]?$/.test(words[1]?.text ?? '') && words[2]?.text !== 'cd';
	return words.slice(isTimed ? 2 : 0);
}

const spell = (words: Word[]) =>
	words.map(({text, unknown}) => (unknown || /^[^\s'"]+$/.test(text) ? text : JSON.stringify(text))).join(' ');

/** Follows a command line through the folders that it may be in, and gathers the files that it touches. */
class Tracer {
	readonly touches: Touch[] = [];
	readonly #places: Places;
	readonly #files: FileFinder;
	readonly #matters: (file: string) => boolean;
	/** Whether anything found in a folder could stop the command. */
	readonly #searches: boolean;
	readonly #visited: Set<string>;
	#folders: string[];

	constructor(policy: Policy) {
		const {places, mode, rules} = policy;
		this.#searches = mode !== 'full' || [...rules.deny, ...rules.ask].some(rule => rule.subject === 'read');
		this.#places = places;
		this.#files = new FileFinder(places.project);
		this.#folders = [places.project];
		this.#visited = new Set(this.#folders);
		this.#matters = file => isOffLimits(policy, file);
	}

	/** Resolves to whether the command, leaving its redirections aside, is read-only. */
	async trace(command: SimpleCommand, next?: SimpleCommand): Promise<boolean> {
		if (command.joint !== '&&' && command.joint !== '|') this.#folders = [...this.#visited];
		let readOnly = true;
		for (const folder of this.#folders) {
			for (const {access, target} of command.redirections) {
				if (target.unknown || target.glob) throw new Error(`it is not known which file ${target.text} is`);
				this.#touch(access, folder, target.text);
			}
			readOnly = (await this.#traceWords(command, folder)) && readOnly;
		}
		if (command.words[0]?.text !== 'cd') return readOnly;
		const [, target, ...more] = command.words;
		if (!target || target.unknown || target.glob || target.text.startsWith('-') || more.length > 0)
			throw new Error('it is not known where cd leads');
		// `cd` folds `..` by name, and follows links only if that fails.
		const moved = this.#folders.flatMap(folder => {
			const {named, real} = this.#files.locate(folder, target.text);
			this.#touch('list', folder, named);
			return realLocation(named) === real ? named : [named, real];
		});
		const isCertain = next?.joint === '&&' && (command.joint === '&&' || command.joint === ';');
		this.#folders = [...new Set(isCertain ? moved : [...this.#folders, ...moved])];
		for (const folder of moved) this.#visited.add(folder);
		if (this.#visited.size > maxFolders) throw new Error('it changes folder too often to follow');
		return readOnly;
	}

	async #traceWords(command: SimpleCommand, folder: string): Promise<boolean> {
		const essence = essenceOf(command);
		const words = essence ?? command.words;
		const matches = words.map(({glob}) => (glob ? this.#files.expand(folder, glob) : []));
		// The wildcard itself stays, so that no match is taken for a pattern or for a flag's value.
		const args = words.flatMap(({text}, index) => [text, ...(matches[index] ?? [])]);
		const onlyPrints = /^(echo|:)$/.test(args[0] ?? '');
		const isKnown = words.every(word => !word.unknown || (onlyPrints && !privateVariable.test(word.text)));
		if (words.length === 0) return command.assignments.length === 0;
		const reading = essence && isKnown && !matches.flat().some(file => file.startsWith('-')) && readingOf(args);
		if (reading) {
			const expanded = words.flatMap(({text}, index) => (matches[index]?.length && !exists(folder, text) ? text : []));
			const paths = reading.paths.filter(file => !expanded.includes(file));
			const read = new Set(paths);
			for (const file of matches.flat()) if (!read.has(file)) this.#touch('list', folder, file);
			return this.#traceReading({...reading, paths}, folder);
		}
		for (const file of args.slice(1)) {
			if (exists(folder, file)) this.#touch('mention', folder, file);
		}
		return false;
	}

	async #traceReading({paths, namesOnly, descent, repository}: Reading, start: string): Promise<boolean> {
		const folder = repository === undefined ? start : (this.#touch('list', start, repository)?.real ?? start);
		for (const file of paths) {
			const location = this.#touch(namesOnly ? 'list' : 'read', folder, file);
			if (!location || !descent || !this.#searches) continue;
			for (const inner of await this.#files.descend(location.real, descent, this.#matters))
				this.#touch('search', folder, inner);
		}
		return repository === undefined || !mayBeBareRepository(this.#places.project, folder);
	}

	#touch(access: Touch['access'], folder: string, file: string): Location | undefined {
		if (harmlessDevice.test(file)) return undefined;
		const location = this.#files.locate(folder, file);
		this.touches.push({access, location});
		return location;
	}
}

export async function readScript(source: string, policy: Policy): Promise<Script> {
	const parser = await bashParser();
	const parse = (text: string) => readSyntax(parser, text, policy.places.home);
	const syntax = parse(source);
	const tracer = new Tracer(policy);
	const script: Script = {parts: [], touches: tracer.touches, unclear: syntax.unclear};
	for (const [index, command] of syntax.commands.entries()) {
		const readOnly = await tracer.trace(command, syntax.commands[index + 1]).catch(error => {
			script.unclear ??= messageOf(error);
			return false;
		});
		const essence = essenceOf(command);
		const plain = essence?.length ? [spell(essence)] : [];
		const varies = command.words.some(word => word.unknown) || command.assignments.some(each => /[$`]/.test(each));
		const routine = plain.map(text => patternFor(text, true)).find(Boolean);
		script.parts.push({
			...wrappedCommands(command.words, parse),
			spellings: [command.source, ...plain],
			readOnly,
			pattern: routine ?? patternFor(command.source, varies),
		});
	}
	return script;
}
