import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import {isWithin} from '../base/paths.ts';
import {megabytes} from '../base/text.ts';
import {changeLimit} from '../files/textFile.ts';
import {
	type Change,
	capture,
	type Entry,
	isNotable,
	isSame,
	labelFor,
	netChanges,
	type RawPath,
	rawPathOf,
	statsOf,
} from './entry.ts';
import {isRunning, type Journal, type JournalRecord, stepsIn, type Turn} from './journal.ts';
import type {Generation, Store} from './store.ts';
import type {Node} from './tree.ts';

/** One call's claim on what it may change, and the changes seen there since. */
type Hold = {project: boolean; paths: Set<RawPath>; changes: Change[]};

/** The last saved state of everything that is held. */
type Baseline = {tree?: Node; paths: Map<RawPath, Entry>};

function holdOn(project: string, scope: string[] | 'project'): Hold {
	const hold: Hold = {project: scope === 'project', paths: new Set(), changes: []};
	for (const file of scope === 'project' ? [] : scope) {
		let raw = rawPathOf(file);
		const stats = statsOf(raw);
		if (stats && stats.size > changeLimit)
			throw new Error(`${labelFor(project, raw)} is over the limit of ${megabytes(changeLimit)}`);
		// A folder's content, or a file's other hard links, can change along with it.
		if (stats && (stats.isDirectory() || stats.nlink > 1) && isWithin(project, file)) hold.project = true;
		do {
			hold.paths.add(raw);
			raw = path.dirname(raw);
		} while (!stats && !hold.paths.has(raw) && !statsOf(raw));
	}
	return hold;
}

/**
 * Writes one turn. Overlapping calls share one baseline, which moves on whenever a call starts or ends, so each
 * change is recorded once and in order. Every line also holds that baseline, which is all that recovery needs.
 */
export class Recorder {
	readonly #holds = new Set<Hold>();
	readonly #changes: Change[] = [];
	readonly #store: Store;
	readonly #journal: Journal;
	readonly #generation: Generation;
	#baseline: Baseline;
	#turn?: Turn;
	#settled = new Set<Hold>();
	#hasUnwatched = false;

	constructor(
		store: Store,
		{journal, generation}: {journal: Journal; generation: Generation},
		start: {turn: Turn} | {baseline: Baseline},
	) {
		this.#store = store;
		this.#journal = journal;
		this.#generation = generation;
		this.#turn = 'turn' in start ? start.turn : undefined;
		this.#baseline = 'baseline' in start ? start.baseline : {paths: new Map()};
	}

	get #isWatching(): boolean {
		return !!this.#baseline.tree || this.#baseline.paths.size > 0;
	}

	/** Records what has changed, then saves what is held now. If it throws, the earlier baseline still stands. */
	async #settle(notes: JournalRecord = {}): Promise<void> {
		const holds = [...this.#holds];
		const {blobs} = this.#generation;
		const needsTree = holds.some(hold => hold.project);
		const snapshots = needsTree || this.#baseline.tree ? await import('./snapshots.ts') : undefined;
		const line: JournalRecord = {turn: this.#turn, ...notes};
		const found = new Map<RawPath, Change>();
		const paths = new Map<RawPath, Entry>();
		let {tree} = this.#baseline;
		try {
			if (snapshots && tree) {
				const earlier = tree;
				tree = await snapshots.scanProject(this.#store.options, blobs, earlier, 'sequel');
				for (const change of snapshots.changesBetween(earlier, tree)) found.set(change.path, change);
			} else if (snapshots) {
				const snapshot = await snapshots.takeSnapshot(this.#store, this.#generation);
				tree = snapshot.tree;
				if (!this.#hasUnwatched) line.unwatched = snapshot.unwatched;
			}
			const now = new Map<RawPath, Entry>();
			for (const [path, before] of this.#baseline.paths) {
				const after = capture(path, blobs);
				const scanned = found.get(path);
				const isCovered = scanned && scanned.before.kind !== 'uncovered' && scanned.after.kind !== 'uncovered';
				if (!isCovered && !isSame(before, after)) found.set(path, {path, before, after});
				now.set(path, after);
			}
			for (const path of holds.flatMap(hold => [...hold.paths])) paths.set(path, now.get(path) ?? capture(path, blobs));
			if (found.size > 0) line.changes = [...found.values()];
			if (holds.length > 0)
				line.watch = {tree: needsTree && tree ? snapshots?.saveTree(tree, blobs) : undefined, paths: [...paths]};
			// Only what comes ahead of a change must reach the disk itself: the rest can be found again from that.
			if (line.watch) blobs.sync();
			else blobs.flush();
			this.#journal.write(line);
		} catch (error) {
			this.#generation.tree = undefined;
			throw error;
		}
		for (const change of found.values()) {
			this.#changes.push(change);
			for (const hold of this.#settled) if (hold.project || hold.paths.has(change.path)) hold.changes.push(change);
		}
		this.#generation.tree = tree ?? this.#generation.tree;
		this.#baseline = {tree: needsTree ? tree : undefined, paths};
		this.#turn = undefined;
		this.#hasUnwatched ||= !!line.unwatched;
		if (line.watch) this.#journal.sync();
		this.#settled = new Set(holds);
	}

	/** Calls that are announced, or withdrawn, together are served by one pass. */
	announce(scope: string[] | 'project'): Hold {
		const hold = holdOn(this.#store.options.project, scope);
		this.#holds.add(hold);
		return hold;
	}

	withdraw(hold: Hold): void {
		this.#holds.delete(hold);
	}

	async save(hold: Hold): Promise<void> {
		try {
			if (!this.#settled.has(hold)) await this.#settle();
		} catch (error) {
			this.withdraw(hold);
			throw error;
		}
	}

	async record(hold: Hold): Promise<void> {
		if (this.#settled.has(hold)) await this.#settle();
	}

	/** The files changed under one hold, or in the whole turn. */
	labelsOf(hold?: Hold): string[] {
		return netChanges(hold?.changes ?? this.#changes)
			.filter(isNotable)
			.map(change => labelFor(this.#store.options.project, change.path))
			.sort();
	}

	async close(notes: JournalRecord, keep = false): Promise<void> {
		this.#holds.clear();
		try {
			if (this.#isWatching) await this.#settle(notes);
		} finally {
			const isEmpty = !keep && netChanges(this.#changes).length === 0;
			this.#settled.clear();
			this.#journal.close(this.#isWatching ? 'abandon' : isEmpty ? 'discard' : 'keep');
		}
	}
}

export {Store} from './store.ts';

export async function startRecording(store: Store, turn: Turn): Promise<Recorder> {
	// A crashed turn is closed first, or this turn's changes would be taken for its own.
	if (stepsIn(store.folder).some(step => step.owner && !isRunning(step))) {
		const {recover} = await import('./recovery.ts');
		await recover(store).catch(error => store.warnOnce('recovery', messageOf(error)));
	}
	return new Recorder(store, store.begin('turn'), {turn});
}
