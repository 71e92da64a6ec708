import fs from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../base/errors.ts';
import {copyAttributes} from '../files/save.ts';
import {childPath, fsPath, matchesStamp, type RawPath, rawStats, type Stamp, stampOf} from './disk.ts';
import {type Change, groupBy, isInPlace} from './entry.ts';
import {batchFolderName} from './journal.ts';

/** Few enough for a command line, even with long paths. */
const batchSize = 200;

/**
 * Makes blanks: new files that have the attributes of those they will replace. Starting `cp` costs more than the rest of
 * restoring a file, so one run serves many files of a folder.
 */
export class Blanks {
	readonly #name: string;
	/** By folder, the changes whose files no batch has covered, in order. */
	readonly #waiting: Map<RawPath, Change[]>;
	/** The files that have a blank in a batch, as they were when it was made. */
	readonly #stamps = new Map<RawPath, Stamp>();
	readonly #batchFolders = new Set<RawPath>();

	constructor(step: string, changes: Change[]) {
		const replaced = changes.filter(
			({before, after}) => before.kind === 'file' && after.kind === 'file' && !isInPlace(before, after),
		);
		this.#name = batchFolderName(step);
		this.#waiting = groupBy(replaced, change => path.dirname(change.path));
	}

	/** Puts the blank for `file` at `temporary`. After `false`, what is there lacks the attributes. */
	make(file: RawPath, temporary: fs.PathLike): boolean {
		const folder = path.dirname(file);
		const batchFolder = childPath(folder, this.#name);
		const waiting = this.#waiting.get(folder) ?? [];
		if (waiting.length > 1 && waiting[0]?.path === file) {
			const files = waiting.splice(0, batchSize).map(change => change.path);
			unlessFailing(() => this.#makeBatch(files, batchFolder));
		}
		const stats = rawStats(file);
		// A change to a file's attributes changes its stamp too.
		if (stats && matchesStamp(this.#stamps.get(file), stats)) {
			fs.renameSync(fsPath(childPath(batchFolder, path.basename(file))), temporary);
			return true;
		}
		fs.writeFileSync(temporary, '', {flag: 'wx', mode: 0o600});
		return copyAttributes([fsPath(file)], temporary);
	}

	/** Removes the batches, with any blanks that were not used. */
	clear(): void {
		for (const folder of this.#batchFolders) unlessFailing(() => fs.rmSync(fsPath(folder), {recursive: true}));
	}

	#makeBatch(files: RawPath[], batchFolder: RawPath): void {
		if (!this.#batchFolders.has(batchFolder)) fs.mkdirSync(fsPath(batchFolder), 0o700);
		this.#batchFolders.add(batchFolder);
		const now = Date.now();
		const stamps = new Map<RawPath, Stamp>();
		for (const file of files) {
			const stats = rawStats(file);
			if (stats?.isFile()) stamps.set(file, stampOf(stats, now));
		}
		if (!copyAttributes([...stamps.keys()].map(fsPath), fsPath(batchFolder))) return;
		for (const [file, stamp] of stamps) this.#stamps.set(file, stamp);
	}
}
