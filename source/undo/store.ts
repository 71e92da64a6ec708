import {statSync} from 'node:fs';
import path from 'node:path';
import {ensureDirSync, removeSync} from 'fs-extra/esm';
import type {Events} from '../base/events.ts';
import {sha256} from '../base/text.ts';
import {Blobs} from './blobs.ts';
import {generationsIn, isRunning, Journal, listFolder, nameAfter, stepsIn} from './journal.ts';
import type {TreeNode} from './tree.ts';

export type CheckpointOptions = {
	project: string;
	home: string;
	dataFolder: string;
	events: Events;
	/** When a generation of the store is full. The latest two are kept. */
	generationLimit?: {bytes: number; steps: number};
};

const defaultLimit = {bytes: 2 ** 30, steps: 500};
const unusedLimitMs = 30 * 24 * 3600 * 1000;

/** A generation as this instance knows it, with the latest view of the project whose content is all there. */
export type Generation = {blobs: Blobs; tree?: TreeNode};

const statsIn = (folder: string, name: string) => statSync(path.join(folder, name), {throwIfNoEntry: false});

/**
 * One project's checkpoints. A generation is a folder that depends on no other, so collecting is removing an old
 * folder, and nothing that another instance is writing or sharing can go with it.
 */
export class Store {
	readonly options: CheckpointOptions;
	readonly folder: string;
	/** The steps that this instance made. */
	readonly own = new Set<string>();
	readonly #warned = new Set<string>();
	#current?: Generation;

	constructor(options: CheckpointOptions) {
		this.options = options;
		this.folder = path.join(options.dataFolder, 'checkpoints', 'v1', sha256(options.project).slice(0, 24));
	}

	/** Only a turn starts a new generation, so an undo never collects what it came for. */
	begin(step: 'turn' | 'reversal'): {journal: Journal; generation: Generation} {
		let name = generationsIn(this.folder).at(-1);
		if (!name || (step === 'turn' && this.#isFull(path.join(this.folder, name)))) {
			name = nameAfter(name);
			ensureDirSync(path.join(this.folder, name), 0o700);
			this.#collectGarbage();
		}
		if (this.#current?.blobs.generation !== name) this.#current = {blobs: new Blobs(this.folder, name)};
		const journal = Journal.create(this.folder, name);
		this.own.add(journal.step.name);
		return {journal, generation: this.#current};
	}

	warnOnce(topic: string, text: string): void {
		if (!this.#warned.has(topic)) this.options.events.warn(text);
		this.#warned.add(topic);
	}

	#isFull(folder: string): boolean {
		const {bytes, steps} = this.options.generationLimit ?? defaultLimit;
		const names = listFolder(folder);
		if (names.filter(name => name.endsWith('.jsonl')).length >= steps) return true;
		return names.reduce((sum, name) => sum + (statsIn(folder, name)?.size ?? 0), 0) >= bytes;
	}

	#collectGarbage(): void {
		const remove = (store: string, generations: string[]) => {
			if (generations.length === 0) return;
			const inUse = stepsIn(store).filter(isRunning);
			for (const name of generations.filter(name => !inUse.some(step => step.generation === name)))
				removeSync(path.join(store, name));
		};
		remove(this.folder, generationsIn(this.folder).slice(0, -2));
		const root = path.dirname(this.folder);
		for (const store of listFolder(root).map(name => path.join(root, name))) {
			const generations = generationsIn(store);
			const isUnused = (name: string) => Date.now() - (statsIn(store, name)?.mtimeMs ?? 0) > unusedLimitMs;
			if (generations.every(isUnused)) remove(store, generations);
		}
	}
}
