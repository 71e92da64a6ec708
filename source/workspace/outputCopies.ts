import {rmSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../protocol/errors.ts';
import {sha256} from '../protocol/hash.ts';
import {withoutColour} from '../protocol/text.ts';
import {clearAtExit} from './exitCleanup.ts';
import {realLocation} from './location.ts';
import type {OutputBuffer} from './outputBuffer.ts';
import {savePrivately} from './save.ts';

/** The most characters of one command's output that are kept. */
export const copyLimit = 2_000_000;
const mostCopies = 20;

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
		for (const old of this.#files.splice(mostCopies)) rmSync(old, {force: true});
		savePrivately(file, text);
		return file;
	}
}
