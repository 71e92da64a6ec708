import path from 'node:path';
import {diff3Merge} from 'node-diff3';
import {splitLines} from '../files/lines.ts';
import {encodingOf, parseTextFile, withUnits} from '../files/textFile.ts';
import type {BlobRef, Blobs} from './blobs.ts';
import {
	absent,
	type Change,
	chainsByPath,
	type Entry,
	type FileEntry,
	isInPlace,
	isSame,
	type RawPath,
	rawNames,
	rawPathLabel,
	rawStats,
	savePath,
	unlessDenied,
} from './entry.ts';
import {childPath} from './tree.ts';

const mergeLimit = 4 * 2 ** 20;

/** Applies to `current` the change from `base` to `target`, line by line and decoding nothing. `undefined` is a conflict. */
function mergeBytes(current: Buffer, base: Buffer, target: Buffer): Buffer | undefined {
	const encoding = encodingOf(current);
	const isAlike = (bytes: Buffer) => bytes.length <= mergeLimit && encodingOf(bytes)?.name === encoding?.name;
	if (!encoding || ![current, base, target].every(isAlike)) return undefined;
	const parse = (bytes: Buffer) => parseTextFile(bytes, '');
	const [ours, old, theirs] = [parse(current), parse(base), parse(target)];
	const linesOf = ({units, lineBreak}: typeof ours) => splitLines(units, lineBreak);
	const regions = diff3Merge(linesOf(ours), linesOf(old), linesOf(theirs), {excludeFalseConflicts: true});
	if (regions.some(region => region.conflict)) return undefined;
	// The BOM goes with whichever side changed it.
	return withUnits(ours.encoding === old.encoding ? theirs : ours, regions.flatMap(region => region.ok).join(''));
}

export type Plan = {
	/** From what is there now to what will be, parents first. */
	changes: Change[];
	merged: Set<RawPath>;
	conflicts: Map<RawPath, string>;
	notCovered: Map<RawPath, string>;
};

type PlanOptions = {
	project: string;
	blobs: Blobs;
	/** What an interrupted attempt set out to write. A path that holds it needs nothing more. */
	attempted: Change[];
	force?: boolean;
};

const mergeModes = (current: number, base: number, target: number) =>
	(current & ~(base ^ target)) | (target & (base ^ target));

/** A path that an interrupted attempt has already put back need not pass through the states in between. */
function stillToTakeBack(chain: Change[], current: Entry): Change[] {
	const [first, last] = [chain[0], chain.at(-1)];
	if (!first || !last) return chain;
	const isRemade = current.kind === 'folder' && first.before.kind === 'folder' && last.after.kind !== 'folder';
	return isRemade || isSame(current, first.before) ? [{...first, after: last.after}] : chain;
}

class Planner {
	readonly plan: Plan = {changes: [], merged: new Set(), conflicts: new Map(), notCovered: new Map()};
	readonly #options: PlanOptions;
	readonly #planned = new Map<RawPath, Change>();
	readonly #listings = new Map<RawPath, Set<string> | undefined>();
	readonly #folders = new Map<RawPath, boolean>();

	constructor(options: PlanOptions) {
		this.#options = options;
	}

	reverse(file: RawPath, chain: Change[], attempted: Entry | undefined): void {
		// Checked first, so that the copy of what is there now is shared with these.
		for (const {before, after} of chain) for (const entry of [before, after]) this.#share(entry);
		let before = this.#entryAt(file);
		if (attempted && isSame(attempted, before)) return;
		const last = chain.at(-1)?.after;
		if (before.kind === 'file' && before.inode && last?.kind === 'file') before = {...before, twin: last.twin};
		let after = before;
		for (const change of stillToTakeBack(chain, before).toReversed()) after = this.#takeBack(change, after);
		if (isSame(before, after) || this.plan.conflicts.has(file)) return;
		if (after.kind === 'file') after = {...after, blob: this.#options.blobs.put(this.#bytesOf(file, after.blob))};
		this.#planned.set(file, {path: file, before, after, generated: chain[0]?.generated});
	}

	/** A folder goes only if it will be empty, and a path is written only under real folders. */
	fitFolders(): void {
		const inOrder = () => [...this.#planned.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
		for (const {path: folder, before, after} of inOrder().reverse()) {
			if (before.kind !== 'folder' || after.kind === 'folder') continue;
			if (rawNames(folder).every(name => this.#planned.get(childPath(folder, name))?.after.kind === 'none')) continue;
			this.#planned.delete(folder);
			if (after.kind !== 'none') this.plan.conflicts.set(folder, 'it is a folder that now holds other files');
		}
		for (const change of this.#planned.values()) {
			if (change.after.kind === 'none') continue;
			const parent = path.dirname(change.path);
			const state = this.#planned.get(parent)?.after;
			if (state ? state.kind === 'folder' : this.#isFolder(parent)) continue;
			// The loop comes to a folder added here too, and so to its parent.
			if (!state && this.#entryAt(parent).kind === 'none')
				this.#planned.set(parent, {path: parent, before: absent, after: {kind: 'folder', mode: 0o755}});
			else this.plan.conflicts.set(parent, 'it is no longer a folder');
		}
		this.plan.changes = inOrder();
	}

	#takeBack({path: file, before: target, after: base, generated}: Change, current: Entry): Entry {
		for (const entry of [target, current]) {
			if (entry.kind !== 'uncovered') continue;
			this.plan.notCovered.set(file, entry.reason);
			return current;
		}
		if (isSame(current, target)) return current;
		if (base.kind === 'uncovered' && current.kind !== 'none') {
			this.plan.notCovered.set(file, base.reason);
			return current;
		}
		const inode = current.kind === 'file' && isInPlace(base, target) ? current.inode : undefined;
		const restored = target.kind === 'file' ? {...target, inode} : target;
		// A path that changes kind is empty for a moment, which is where a crash may have left it.
		if (isSame(current, base) || (current.kind === 'none' && base.kind !== target.kind)) return restored;
		if (current.kind === 'folder' && target.kind === 'folder')
			return base.kind === 'folder' ? {...current, mode: mergeModes(current.mode, base.mode, target.mode)} : target;
		if (current.kind === 'folder' && base.kind === 'folder') return restored;
		if (current.kind === 'file' && base.kind === 'file' && restored.kind === 'file') {
			const blob = this.#merge(file, current, base, restored);
			if (blob) {
				this.plan.merged.add(file);
				return {...restored, blob, mode: mergeModes(current.mode, base.mode, restored.mode)};
			}
		}
		if (this.#options.force) return restored;
		// A build or test run since the turn must not stand in the way of undoing its source.
		if (generated) {
			this.plan.notCovered.set(file, 'in an ignored folder, and changed since');
			return current;
		}
		const event = current.kind === 'none' ? 'removed' : base.kind === 'none' ? 'created again' : 'changed';
		this.plan.conflicts.set(file, `it has been ${event} since`);
		return current;
	}

	#merge(file: RawPath, {blob: current}: FileEntry, {blob: base}: FileEntry, {blob: target}: FileEntry) {
		if (current.hash === base.hash) return target;
		if (target.hash === base.hash || target.hash === current.hash) return current;
		const bytes = mergeBytes(this.#bytesOf(file, current), this.#bytesOf(file, base), this.#bytesOf(file, target));
		return bytes && this.#options.blobs.put(bytes);
	}

	#share(entry: Entry): void {
		const {blobs} = this.#options;
		if (entry.kind === 'file' && entry.blob.file.startsWith(blobs.generation) && blobs.read(entry.blob))
			blobs.remember(entry.blob);
	}

	#bytesOf(file: RawPath, blob: BlobRef): Buffer {
		const {blobs, project} = this.#options;
		const bytes = blobs.read(blob);
		if (bytes) return bytes;
		throw new Error(`The saved copy of ${rawPathLabel(project, file)} is missing or damaged, so nothing was changed.`);
	}

	#entryAt(file: RawPath): Entry {
		return this.#isListed(file) ? savePath(file, this.#options.blobs) : absent;
	}

	/** Goes by the parent's listing, so that neither a link above nor a name in other letter case counts as the path. */
	#isListed(file: RawPath): boolean {
		const parent = path.dirname(file);
		if (parent === file) return true;
		if (!this.#isFolder(parent)) return false;
		if (!this.#listings.has(parent))
			this.#listings.set(
				parent,
				unlessDenied(() => new Set(rawNames(parent))),
			);
		return this.#listings.get(parent)?.has(path.basename(file)) ?? true;
	}

	#isFolder(file: RawPath): boolean {
		const isFolder = this.#folders.get(file) ?? (this.#isListed(file) && !!rawStats(file)?.isDirectory());
		this.#folders.set(file, isFolder);
		return isFolder;
	}
}

/** Works out how to take `changes` back while keeping what was done since. It writes only to the store. */
export function planReversal(changes: Change[], options: PlanOptions): Plan {
	const planner = new Planner(options);
	const attempted = new Map(options.attempted.map(change => [change.path, change.after]));
	for (const [file, chain] of chainsByPath(changes)) planner.reverse(file, chain, attempted.get(file));
	planner.fitFolders();
	return planner.plan;
}
