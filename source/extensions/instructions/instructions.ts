import path from 'node:path';
import picomatch from 'picomatch';
import type {ChatEvent} from '../../base/events.ts';
import {withSlashes} from '../../base/paths.ts';
import {clip, count, tagged} from '../../base/text.ts';
import {realLocation} from '../../files/location.ts';
import type {Origin} from '../../settings/files.ts';
import {labelFor, type PluginContext, warnSkipped} from '../extension.ts';
import {markdownIn, mentionsIn, readText, splitFrontMatter} from '../markdown/files.ts';

/** Instructions on one topic. With `paths` in their front matter, they are only for the files that `covers` accepts. */
export type RuleFile = {file: Origin; covers?(file: string): boolean};

async function ruleFile(file: Origin, base: string, context: PluginContext): Promise<RuleFile> {
	const {fields} = await splitFrontMatter(readText(file, context), ['paths']);
	const listed = [fields.get('paths') ?? []]
		.flat()
		.join(',')
		.replace(/^\[(.*)\]$/s, '$1');
	const globs = (listed.match(/(?:\{[^{}]*\}|[^,"'])+/g) ?? []).map(glob => glob.trim()).filter(Boolean);
	if (globs.length === 0) return {file};
	const matches = picomatch(globs, {dot: true});
	return {file, covers: target => matches(withSlashes(path.relative(base, target)))};
}

export async function ruleFilesIn(folders: Origin[], context: PluginContext): Promise<RuleFile[]> {
	const found = folders.flatMap(folder => {
		const base = folder.boundary ? path.resolve(folder.path, '../..') : context.workspace.project;
		return markdownIn(folder, context).map(file =>
			ruleFile(file, base, context).catch(error => warnSkipped(file, error, context) ?? []),
		);
	});
	return (await Promise.all(found)).flat();
}

type Loaded = {real: string; label: string; text: string; reason: string};

const maxImportDepth = 5;
const maxFiles = 100;

const written = (files: Loaded[]) => files.map(({label, text}) => tagged('instructions', label, text)).join('\n');

/** The instruction files that the model has been given. */
export class Instructions {
	readonly #context: PluginContext;
	/** In the system prompt. */
	readonly #standing: Loaded[] = [];
	/** Of subfolders and of certain paths, given with a tool's result. They last as long as the conversation. */
	#nested = {conversation: {}, files: [] as Loaded[], inSystemPrompt: 0};
	readonly #skipped = new Set<string>();
	#wasCut = false;

	constructor(context: PluginContext) {
		this.#context = context;
	}

	follow(event: ChatEvent): void {
		// The results that held them are gone, and the system prompt may change now at no cost to the cache.
		if (event.type === 'compacted') this.#current.inSystemPrompt = this.#current.files.length;
		if (event.type === 'rewound') Object.assign(this.#nested, {files: [], inSystemPrompt: 0});
	}

	rows(): Array<[string, string]> {
		return this.#all().map(({label, text, reason}) => [label, `${count(text.split('\n').length, 'line')}, ${reason}`]);
	}

	/** Of each list of files, the first that says anything is used. */
	addStanding(choices: Origin[][]): void {
		this.#choose(choices, this.#standing, file => (file.boundary ? "the project's" : 'your own'));
	}

	/** What the model has yet to be told of these, or only where to find it if there is no `room`. */
	noteOn(choices: Origin[][], room: number): string | undefined {
		const {files} = this.#current;
		const known = files.length;
		this.#choose(choices, files, () => 'for files in use');
		const added = files.slice(known);
		if (added.length === 0) return undefined;
		const note = `\nFollow these for this file and others like it:\n${written(added)}`;
		return note.length < room ? note : `[Read and follow ${added.map(file => file.label).join(', ')}.]`;
	}

	get #current() {
		const {conversation} = this.#context.history;
		if (conversation !== this.#nested.conversation) this.#nested = {conversation, files: [], inSystemPrompt: 0};
		return this.#nested;
	}

	#all(): Loaded[] {
		return [...this.#standing, ...this.#current.files];
	}

	#choose(choices: Origin[][], into: Loaded[], reasonFor: (file: Origin) => string): void {
		for (const files of choices) files.some(file => this.#load(file, into, reasonFor(file), 0));
	}

	#load(file: Origin, into: Loaded[], reason: string, depth: number): boolean {
		const context = this.#context;
		if (this.#skipped.has(file.path)) return false;
		try {
			const real = realLocation(file.path);
			if (this.#all().some(each => each.real === real)) return true;
			if (depth > maxImportDepth) throw new Error(`imports go at most ${maxImportDepth} deep`);
			if (this.#all().length >= maxFiles) throw new Error(`at most ${maxFiles} instruction files are read`);
			const text = readText(file, context).trim();
			if (!text) return false;
			const label = labelFor(file, context);
			into.push({real, label, reason, text: context.workspace.secrets.mask(text)});
			for (const imported of mentionsIn(text, {...file, path: path.dirname(real)}, context))
				this.#load(imported, into, `imported by ${label}`, depth + 1);
			return true;
		} catch (error) {
			this.#skipped.add(file.path);
			return warnSkipped(file, error, context) ?? false;
		}
	}

	paragraph(room: number): string {
		const files = [...this.#standing, ...this.#current.files.slice(0, this.#current.inSystemPrompt)];
		if (files.length === 0) return '';
		// Short files stay whole, and the longest give way.
		const lengths = files.map(file => file.text.length).sort((one, other) => one - other);
		let [left, share] = [room, room];
		for (const [index, length] of lengths.entries()) {
			share = Math.floor(left / (lengths.length - index));
			if (length > share) break;
			left -= length;
		}
		const cut = files.filter(file => file.text.length > share).map(file => file.label);
		if (cut.length > 0 && !this.#wasCut)
			this.#context.events.warn(`Left out the middle of ${cut.join(', ')}: instructions may take ${room} characters.`);
		this.#wasCut ||= cut.length > 0;
		const fitted = files.map(file => ({...file, text: clip(file.text, share)}));
		return `Follow these instructions. Where they differ, the later file wins.\n${written(fitted)}`;
	}
}
