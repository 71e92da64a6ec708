import {rmSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import {isWithin} from '../base/paths.ts';
import {megabytes} from '../base/text.ts';
import {changeLimit} from '../files/textFile.ts';
import {Blobs} from './blobs.ts';
import {
	absent,
	type Change,
	type Entry,
	fsPath,
	isNotable,
	isSame,
	netChanges,
	type RawPath,
	rawNames,
	rawPathLabel,
	rawStats,
	savePath,
	toRawPath,
	unlessDenied,
} from './entry.ts';
import {
	isRunning,
	Journal,
	type JournalRecord,
	readRecords,
	stepsIn,
	type TurnHeader,
	temporaryName,
} from './journal.ts';
import {scanProject, takeSnapshot} from './snapshot.ts';
import type {Generation, Store} from './store.ts';
import {changesBetween, childPath, loadTree, saveTree, type TreeNode} from './tree.ts';

/** Real paths that are about to change, or the whole project for a command. */
export type Scope = string[] | 'project';

/** What one call may change, and the changes seen there since. */
type Hold = {project: boolean; paths: Set<RawPath>; changes: Change[]};

/** The last saved state of everything that is held. */
type Baseline = {tree?: TreeNode; paths: Map<RawPath, Entry>};

function createHold(project: string, scope: Scope): Hold {
	const hold: Hold = {project: scope === 'project', paths: new Set(), changes: []};
	for (const file of scope === 'project' ? [] : scope) {
		let raw = toRawPath(file);
		const stats = rawStats(raw);
		if (stats && stats.size > changeLimit)
			throw new Error(`${rawPathLabel(project, raw)} is over the limit of ${megabytes(changeLimit)}`);
		// A folder's content, or a file's other hard links, can change along with it.
		if (stats && (stats.isDirectory() || stats.nlink > 1) && isWithin(project, file)) hold.project = true;
		do {
			hold.paths.add(raw);
			raw = path.dirname(raw);
		} while (!stats && !hold.paths.has(raw) && !rawStats(raw));
	}
	return hold;
}

/**
 * Writes one turn. Overlapping calls share one baseline, which moves on whenever a call starts or ends, so each
 * change is recorded once and in order. Every record also holds that baseline, which is all that recovery needs.
 */
export class Recorder {
	readonly #holds = new Set<Hold>();
	readonly #changes: Change[] = [];
	readonly #store: Store;
	readonly #journal: Journal;
	readonly #generation: Generation;
	#baseline: Baseline;
	#turn?: TurnHeader;
	#savedHolds = new Set<Hold>();
	#hasUnwatched = false;

	constructor(
		store: Store,
		{journal, generation}: {journal: Journal; generation: Generation},
		start: {turn: TurnHeader} | {baseline: Baseline},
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
	async #checkpoint(notes: JournalRecord = {}): Promise<void> {
		const holds = [...this.#holds];
		const {blobs} = this.#generation;
		const needsTree = holds.some(hold => hold.project);
		const record: JournalRecord = {turn: this.#turn, ...notes};
		const found = new Map<RawPath, Change>();
		const paths = new Map<RawPath, Entry>();
		let {tree} = this.#baseline;
		try {
			if (tree) {
				const earlier = tree;
				tree = await scanProject(this.#store.options, blobs, earlier, 'rescan');
				for (const change of changesBetween(earlier, tree)) found.set(change.path, change);
			} else if (needsTree) {
				const snapshot = await takeSnapshot(this.#store, this.#generation);
				tree = snapshot.tree;
				if (!this.#hasUnwatched) record.unwatched = snapshot.unwatched;
			}
			const now = new Map<RawPath, Entry>();
			for (const [path, before] of this.#baseline.paths) {
				const after = savePath(path, blobs);
				const scanned = found.get(path);
				const isCovered = scanned && scanned.before.kind !== 'uncovered' && scanned.after.kind !== 'uncovered';
				if (!isCovered && !isSame(before, after)) found.set(path, {path, before, after});
				now.set(path, after);
			}
			for (const path of holds.flatMap(hold => [...hold.paths]))
				paths.set(path, now.get(path) ?? savePath(path, blobs));
			if (found.size > 0) record.changes = [...found.values()];
			if (holds.length > 0)
				record.watch = {tree: needsTree && tree ? saveTree(tree, blobs) : undefined, paths: [...paths]};
			// Only what comes ahead of a change must reach the disk itself: the rest can be found again from that.
			if (record.watch) blobs.sync();
			else blobs.flush();
			this.#journal.write(record);
		} catch (error) {
			this.#generation.tree = undefined;
			throw error;
		}
		for (const change of found.values()) {
			this.#changes.push(change);
			for (const hold of this.#savedHolds) if (hold.project || hold.paths.has(change.path)) hold.changes.push(change);
		}
		this.#generation.tree = tree ?? this.#generation.tree;
		this.#baseline = {tree: needsTree ? tree : undefined, paths};
		this.#turn = undefined;
		this.#hasUnwatched ||= !!record.unwatched;
		if (record.watch) this.#journal.sync();
		this.#savedHolds = new Set(holds);
	}

	/** Calls that are announced, or withdrawn, together are served by one pass. */
	announce(scope: Scope): Hold {
		const hold = createHold(this.#store.options.project, scope);
		this.#holds.add(hold);
		return hold;
	}

	withdraw(hold: Hold): void {
		this.#holds.delete(hold);
	}

	async save(hold: Hold): Promise<void> {
		try {
			if (!this.#savedHolds.has(hold)) await this.#checkpoint();
		} catch (error) {
			this.withdraw(hold);
			throw error;
		}
	}

	async record(hold: Hold): Promise<void> {
		if (this.#savedHolds.has(hold)) await this.#checkpoint();
	}

	/** The files changed under one hold, or in the whole turn. */
	changedFiles(hold?: Hold): string[] {
		return netChanges(hold?.changes ?? this.#changes)
			.filter(isNotable)
			.map(change => rawPathLabel(this.#store.options.project, change.path))
			.sort();
	}

	async close(notes: JournalRecord, keep = false): Promise<void> {
		this.#holds.clear();
		try {
			if (this.#isWatching) await this.#checkpoint(notes);
		} finally {
			const isEmpty = !keep && netChanges(this.#changes).length === 0;
			this.#savedHolds.clear();
			this.#journal.close(this.#isWatching ? 'abandon' : isEmpty ? 'discard' : 'keep');
		}
	}
}

const crashedSteps = (store: Store) => stepsIn(store.folder).filter(step => step.owner && !isRunning(step));

function reopenTurn(store: Store, journal: Journal, records: JournalRecord[]): Recorder {
	const blobs = new Blobs(store.folder, journal.step.generation);
	const {watch} = records.at(-1) ?? {};
	const tree = watch?.tree && loadTree(watch.tree, toRawPath(store.options.project), blobs);
	const paths = new Map(watch?.paths);
	// A file tool that was killed may have left its temporary file beside the target.
	for (const folder of new Set([...paths.keys()].map(file => path.dirname(file)))) {
		for (const name of unlessDenied(() => rawNames(folder)) ?? [])
			if (/^\.inkling-\w{9}\.tmp$/.test(name)) paths.set(childPath(folder, name), absent);
	}
	return new Recorder(store, {journal, generation: {blobs}}, {baseline: {tree, paths}});
}

/** Closes the steps of instances that died. A call that was under way is taken to have made all that differs now. */
export async function recover(store: Store): Promise<void> {
	for (const step of crashedSteps(store)) {
		const journal = Journal.claim(step);
		if (!journal) continue;
		let recorder: Recorder;
		let hasChanges: boolean;
		try {
			const records = readRecords(journal.step);
			const changes = records.flatMap(record => record.changes ?? []);
			hasChanges = netChanges(changes).length > 0;
			if (!records[0]?.turn) {
				for (const folder of new Set(changes.map(change => path.dirname(change.path))))
					if (rawNames(folder).includes(temporaryName(step.name)))
						rmSync(fsPath(childPath(folder, temporaryName(step.name))));
			}
			recorder = reopenTurn(store, journal, records);
		} catch (error) {
			journal.close('abandon');
			throw new Error(
				`An interrupted turn cannot be undone: ${messageOf(error)}\nTo go on without it, remove ${path.join(path.dirname(step.file), step.name)}.*`,
			);
		}
		await recorder.close({recovered: true}, hasChanges);
	}
}

export async function startRecording(store: Store, turn: TurnHeader): Promise<Recorder> {
	// A crashed turn is closed first, or this turn's changes would be taken for its own.
	if (crashedSteps(store).length > 0) await recover(store).catch(error => store.warnOnce('recovery', messageOf(error)));
	return new Recorder(store, store.begin('turn'), {turn});
}
