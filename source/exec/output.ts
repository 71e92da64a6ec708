import path from 'node:path';
import {removeSync} from 'fs-extra/esm';
import {unlessFailing} from '../base/errors.ts';
import {clip, sha256, tail, withoutColour} from '../base/text.ts';
import {realLocation} from '../files/location.ts';
import {savePrivately} from '../files/save.ts';
import {clearAtExit} from './process.ts';

/** Keeps the start and the end of any amount of output, in bounded memory. */
export class OutputBuffer {
	readonly #limit: number;
	#start = '';
	#end = '';
	#dropped = 0;

	constructor(limit: number) {
		this.#limit = limit;
	}

	add(text: string): void {
		if (this.#start.length < this.#limit) this.#start += text;
		else this.#end += text;
		if (this.#end.length < 4 * this.#limit) return;
		const kept = tail(this.#end, this.#limit);
		this.#dropped += this.#end.length - kept.length;
		this.#end = kept;
	}

	/** Of all that was added. */
	get length(): number {
		return this.#start.length + this.#dropped + this.#end.length;
	}

	toString(limit = this.#limit): string {
		return clip(this.#start + this.#end, limit, this.#dropped);
	}
}

/** The most characters of one command's output that are kept. */
export const copyLimit = 2_000_000;
const maxCopies = 20;

/** The one place in Inkling's own folders that a model may read. */
export const outputFolder = (cache: string): string => path.join(realLocation(cache), `output-${process.pid}`);

/** Keeps output that is too long for a result in files that the model can read, until this process ends. */
export class OutputCopies {
	readonly #cache: string;
	#files: string[] = [];

	constructor(cache: string) {
		this.#cache = cache;
	}

	/** The output within `limit`. If that cuts it, a note follows on where the rest is. */
	present(output: OutputBuffer, limit: number): string {
		const shown = withoutColour(output.toString(limit));
		if (output.length <= limit) return shown;
		const file = unlessFailing(() => this.#keep(withoutColour(String(output))));
		const advice = file
			? `Use search or read_file on ${file} for ${output.length > copyLimit ? 'more' : 'all'} of it.`
			: 'For the rest, filter it with grep, or send it to a file and read that.';
		return `${shown.trimEnd()}\n[Output was cut. ${advice}]`;
	}

	#keep(text: string): string {
		const folder = outputFolder(this.#cache);
		if (this.#files.length === 0) clearAtExit({tree: folder});
		// Named by content, so that a call that is repeated to no effect gives the very same result.
		const file = path.join(folder, `${sha256(text).slice(0, 8)}.txt`);
		this.#files = [file, ...this.#files.filter(other => other !== file)];
		for (const old of this.#files.splice(maxCopies)) removeSync(old);
		savePrivately(file, text);
		return file;
	}
}

/** The rest of a result is left for what is said about the output, and about how the program ended. */
export const roomForOutput = (limit: number) => limit - Math.min(700, Math.floor(limit / 2));
