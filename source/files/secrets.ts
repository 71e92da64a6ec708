import {readFileSync, statSync} from 'node:fs';
import {parseEnv} from 'node:util';
import {projectFolders} from './location.ts';
import {FileFinder, isEnvName} from './places.ts';
import {parseTextFile, plainText} from './textFile.ts';

const secretName = /(secret|password|passwd|passphrase|_pass|pwd|token|salt|(api|secret|private|access)_?key)$/i;
const secretHint = /key|token|secret|pass|auth|credential/i;
const dummyValue = /^(your|<|\$\{?\w+\}?$)|change[-_ ]?(me|this)|placeholder|^(.)\3+$/i;
const filePath = /^(~|\.{1,2})?(\/[a-z_.][\w.@-]*)+\/?$|\.(json|pem|key|txt|ya?ml)$/;
const url = /^[a-z][a-z\d+.:-]{0,30}:\/\/(?:[^/:@]*:([^/]*)@)?[^/?#]*(.*)$/i;

const mixesDigits = (text: string) => /\d/.test(text) && /[a-z]/i.test(text);

/** Has a long unbroken stretch that no word or identifier would. */
function looksRandom(text: string): boolean {
	return (text.match(/[a-z\d+]{16,}/gi) ?? []).some(run => {
		const changes = run.match(/[a-z][A-Z]|[a-zA-Z]\d|\d[a-zA-Z]|\d{8}/g)?.length ?? 0;
		return changes >= (/\d/.test(run) ? 3 : run.length / 5 + 1);
	});
}

/** The parts of a variable's value that are worth hiding wherever they appear. None spans a line. */
function secretParts(name: string, value: string): string[] {
	if (/\n|\\n/.test(value)) return value.split(/\r?\n|\\n/).filter(looksRandom);
	const address = url.exec(value);
	if (address) {
		const [, password = '', rest = ''] = address;
		const isStrong = password.length >= 16 || (password.length >= 10 && mixesDigits(password));
		const user = /\/\/([^/:@]+)[^/]*@/.exec(value)?.[1] ?? '';
		const tokens = [user, ...rest.split(/[/?&=#;]/)].filter(looksRandom);
		return isStrong && !dummyValue.test(password) ? [password, ...tokens] : tokens;
	}
	if (value.length < 12 || dummyValue.test(value)) return [];
	if (filePath.test(value)) return [];
	const isLong = value.length >= 16;
	const isNamed = secretName.test(name)
		? isLong || mixesDigits(value)
		: secretHint.test(name) && isLong && mixesDigits(value);
	return isNamed || looksRandom(value) ? [value] : [];
}

const sizeLimit = 2 ** 20;
const folderLimit = 300;
const searchEveryMs = 1000;

/** Masks text that comes in pieces. `write` holds back an ending that may turn out to start a secret. */
export type MaskStream = {write(text: string): string; end(): string};

/** Keeps the secrets in a project's `.env` files out of tool output. */
export class Secrets {
	readonly #finder: FileFinder;
	readonly #places: {project: string; home: string};
	/** A value stays here after it leaves its file, which may only have been moved. */
	readonly #masks = new Map<string, string>();
	readonly #versions = new Map<string, string>();
	#pattern?: RegExp;
	#files: string[] = [];
	#searchedAt = 0;

	constructor(places: {project: string; home: string}) {
		this.#places = places;
		this.#finder = new FileFinder(places.project, ({name}) => isEnvName(name));
	}

	mask(text: string): string {
		this.#refresh();
		return this.#replace(text);
	}

	/** For text whose end was cut off: it also drops an ending that may be the start of a secret. */
	maskCut(text: string): string {
		return this.stream().write(text);
	}

	stream(): MaskStream {
		this.#refresh();
		let held = '';
		return {
			write: piece => {
				const text = held + piece;
				const cut = this.#safeLength(text);
				held = text.slice(cut);
				return this.#replace(text.slice(0, cut));
			},
			end: () => this.#replace(held),
		};
	}

	/** Throws if `text`, which is about to be written or run, holds a mask that `existing` does not. */
	assertNoMask(text: string, existing = ''): void {
		if (!text.includes('[masked:')) return;
		this.#refresh();
		for (const mask of this.#masks.values()) {
			if (!text.includes(mask) || existing.includes(mask)) continue;
			throw new Error(
				`${mask} stands for a secret that you were not shown, and is not its value. Leave that text as it is, or refer to the variable by name.`,
			);
		}
	}

	#replace(text: string): string {
		return this.#pattern ? text.replace(this.#pattern, value => this.#masks.get(value) ?? '') : text;
	}

	/** How much of `text` can be masked without seeing what follows. */
	#safeLength(text: string): number {
		if (!this.#pattern) return text.length;
		let cut = text.length;
		for (const value of this.#masks.keys()) {
			let start = text.indexOf(value.charAt(0), text.length - value.length + 1);
			while (start !== -1 && !value.startsWith(text.slice(start))) start = text.indexOf(value.charAt(0), start + 1);
			if (start !== -1) cut = Math.min(cut, start);
		}
		if (cut === text.length) return cut;
		for (const {index, 0: value} of text.matchAll(this.#pattern))
			if (index < cut && cut < index + value.length) return index;
		return cut;
	}

	#refresh(): void {
		if (Date.now() - this.#searchedAt > searchEveryMs) {
			this.#files = [...this.#finder.find(folderLimit), ...this.#finder.findIn(projectFolders(this.#places))];
			this.#searchedAt = Date.now();
		}
		const known = this.#masks.size;
		for (const file of new Set([...this.#finder.find(1), ...this.#files])) this.#learn(file);
		if (this.#masks.size === known) return;
		const longestFirst = [...this.#masks.keys()].sort((one, other) => other.length - one.length);
		this.#pattern = new RegExp(longestFirst.map(value => value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'), 'g');
	}

	#learn(file: string): void {
		// Node 20 would take indentation, or a line of spaces, as part of the next name.
		const text = this.#readIfChanged(file).replace(/^[ \t]+/gm, '');
		// A key that was commented out often still works.
		const commentedOut = text.match(/(?<=^#{1,3} ?)(export )?\w+=\S+/gm) ?? [];
		for (const [name, value = ''] of [text, ...commentedOut].flatMap(each => Object.entries(parseEnv(each))))
			for (const part of secretParts(name, value))
				if (!this.#masks.has(part)) this.#masks.set(part, `[masked:${name.split(/\s/).at(-1)}]`);
	}

	#readIfChanged(file: string): string {
		try {
			// Password managers serve `.env` as a named pipe, which reading would block on.
			const stats = statSync(file);
			const version = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
			if (!stats.isFile() || stats.size > sizeLimit || this.#versions.get(file) === version) return '';
			this.#versions.set(file, version);
			return plainText(parseTextFile(readFileSync(file), file));
		} catch {
			return '';
		}
	}
}
