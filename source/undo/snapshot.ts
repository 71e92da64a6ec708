import path from 'node:path';
import {readJsonSync, writeJsonSync} from 'fs-extra/esm';
import {unlessFailing} from '../base/errors.ts';
import {isWithin} from '../base/paths.ts';
import {budgetFor} from './coverage.ts';
import {childPath, fromRawPath, type RawPath, rawPathLabel, toRawPath} from './disk.ts';
import {type Change, gitReason, isFolder, isIrreplaceable} from './entry.ts';
import {shortList} from './report.ts';
import {type Earlier, Rescan} from './rescan.ts';
import {budgetReason, noRoomReason, Scan} from './scan.ts';
import {type Generation, type LatestSnapshot, latestSnapshotFile, type Store} from './store.ts';
import {changesBetween, loadTree, saveTree, type TreeNode} from './tree.ts';

export type Snapshot = Pick<Earlier, 'tree' | 'uncovered'>;

/** An earlier run's snapshot spares reading and storing the project again. It is only a cache. */
function loadLatestTree(project: string, {blobs}: Generation): TreeNode | undefined {
	return unlessFailing(() => loadTree(readJsonSync(latestSnapshotFile(blobs.folder)).tree, toRawPath(project), blobs));
}

function warnOfSize(store: Store, uncovered: TreeNode[]): void {
	const tooLarge = uncovered.filter(
		({entry}) => isIrreplaceable(entry) && [budgetReason, noRoomReason].includes(entry.reason),
	);
	if (tooLarge.length === 0) return;
	const {project} = store.options;
	const labels = tooLarge.map(({path, entry}) => rawPathLabel(project, path) + (isFolder(entry) ? '/' : ''));
	store.warnOnce(
		'budget',
		`This folder is too large to save whole, so undo does not cover what commands do to ${shortList(labels)}. ` +
			'In the sandbox, that is read-only.',
	);
}

/** Saves the whole project, ahead of a command. */
export async function takeSnapshot(store: Store, generation: Generation): Promise<Snapshot> {
	const {blobs} = generation;
	const scan = new Scan(store, blobs);
	const tree = await scan.run(generation.tree ?? loadLatestTree(store.options.project, generation));
	const latest: LatestSnapshot = {tree: saveTree(tree, blobs), bytes: scan.bytes};
	blobs.sync();
	writeJsonSync(latestSnapshotFile(blobs.folder), latest, {mode: 0o600});
	warnOfSize(store, scan.uncovered);
	return {tree, uncovered: scan.uncovered};
}

/** Looks at the project again, and says what has changed. */
export async function compareWith(earlier: Earlier, store: Store, {blobs}: Generation) {
	const rescan = new Rescan(earlier, budgetFor(store.options).entries);
	const scan = new Scan(store, blobs, rescan);
	const snapshot: Snapshot = {tree: await scan.run(earlier.tree), uncovered: scan.uncovered};
	const changes: Change[] = changesBetween(earlier.tree, snapshot.tree);
	for (const change of changes) {
		if (rescan.movedIn.has(change.path)) change.movedIn = true;
		if (!change.generated && scan.isIgnoredFile(change.path)) change.ignored = true;
	}
	return {snapshot, changes, unseen: rescan.unseen};
}

/** Each is a mount in bubblewrap, which takes 9,000 arguments and slows with every mount. */
const mostReadOnlyPaths = 300;
const longestReadOnlyPath = 900;

/** The path, or the nearest folder above it that can be a program's argument. */
function nameable(raw: RawPath): string {
	let file = raw.length > longestReadOnlyPath ? path.dirname(raw.slice(0, longestReadOnlyPath)) : raw;
	while (toRawPath(fromRawPath(file)) !== file) file = path.dirname(file);
	return fromRawPath(file);
}

function commonFolder(files: string[]): string {
	return files.reduce((folder, file) => {
		while (!isWithin(folder, file)) folder = path.dirname(folder);
		return folder;
	});
}

/** What a confined command must not change, since undo could not put it back. The sandbox guards `.git` by itself. */
export function readOnlyPaths(project: string, uncovered: TreeNode[]): string[] {
	const byTopName = new Map<string | undefined, Set<string>>();
	for (const {entry, path: raw} of uncovered) {
		if (!isIrreplaceable(entry) || entry.reason === gitReason) continue;
		const file = nameable(raw);
		const [topName] = file.slice(childPath(project, '').length).split(path.sep, 1);
		byTopName.set(topName, (byTopName.get(topName) ?? new Set<string>()).add(file));
	}
	const groups = [...byTopName.values()].map(files => [...files]).sort((a, b) => b.length - a.length);
	let excess = groups.reduce((sum, files) => sum + files.length, 0) - mostReadOnlyPaths;
	// When there are too many, those that lie together give way to the folder that holds them.
	const paths = groups.flatMap(files => {
		if (excess <= 0) return files;
		excess -= files.length - 1;
		return commonFolder(files);
	});
	return excess > 0 ? [project] : paths;
}
