import {lstatSync, readFileSync, type Stats} from 'node:fs';
import {join} from 'node:path';
import {setImmediate} from 'node:timers/promises';
import {readJsonSync, writeJsonSync} from 'fs-extra/esm';
import ignore, {type Ignore} from 'ignore';
import {unlessFailing, unlessMissing} from '../base/errors.ts';
import {isWithin, withSlashes} from '../base/paths.ts';
import {isSandboxMountPoint, leaseName, realLocation} from '../files/location.ts';
import {changeLimit} from '../files/textFile.ts';
import type {Blobs} from './blobs.ts';
import {
	absent,
	deniedReason,
	type Entry,
	fromRawPath,
	fsPath,
	gitReason,
	isGitName,
	type RawPath,
	rawNames,
	rawPathLabel,
	rawStats,
	saveEntry,
	toRawPath,
	uncovered,
	unlessDenied,
} from './entry.ts';
import {shortList} from './report.ts';
import type {CheckpointOptions, Generation, Store} from './store.ts';
import {childPath, loadTree, nodesWhere, saveTree, type TreeNode} from './tree.ts';

/** The ignore files in force, innermost first. `start` is where a path becomes relative to the file's folder. */
type IgnoreRules = Array<{start: number; patterns: Ignore}>;

const alwaysIgnored = new Set(['node_modules', '.venv', '__pycache__', '.pytest_cache', '.mypy_cache', '.ruff_cache']);
const rulesSizeLimit = 2 ** 20;
const smallFolder = {entries: 1000, bytes: 32 * 2 ** 20};

/** Keeps parsed rules, and with them their answers, from scan to scan. */
const parsedRules = new Map<RawPath, {text: string; patterns: Ignore}>();

function withIgnoreFile(folder: RawPath, outer: IgnoreRules): IgnoreRules {
	const file = childPath(folder, '.gitignore');
	const text = unlessDenied(() => {
		const stats = rawStats(file);
		if (!stats?.isFile() || stats.size > rulesSizeLimit) return undefined;
		return unlessMissing(() => readFileSync(fsPath(file), 'utf8'));
	});
	if (!text) return outer;
	let rules = parsedRules.get(file);
	if (rules?.text !== text) rules = {text, patterns: ignore({ignorecase: false, allowRelativePaths: true}).add(text)};
	parsedRules.set(file, rules);
	return [{start: childPath(folder, '').length, patterns: rules.patterns}, ...outer];
}

function isIgnored(rules: IgnoreRules, file: RawPath, name: string, isFolder: boolean): boolean {
	if (alwaysIgnored.has(name)) return true;
	for (const {start, patterns} of rules) {
		const {ignored, unignored} = patterns.test(withSlashes(fromRawPath(file.slice(start))) + (isFolder ? '/' : ''));
		if (ignored || unignored) return ignored;
	}
	return false;
}

/** Up to `limit` of the entries under a folder, nearest first. */
function* sample(folder: RawPath, limit: number): Generator<Stats> {
	const folders = [folder];
	let seen = 0;
	for (const next of folders) {
		for (const name of unlessDenied(() => rawNames(next)) ?? []) {
			if (seen++ === limit) return;
			const file = childPath(next, name);
			const stats = unlessDenied(() => rawStats(file));
			if (stats?.isDirectory()) folders.push(file);
			if (stats) yield stats;
		}
	}
}

function isSmall(folder: RawPath): boolean {
	let [entries, bytes] = [0, 0];
	for (const stats of sample(folder, smallFolder.entries + 1)) {
		entries++;
		bytes += stats.size;
	}
	return entries <= smallFolder.entries && bytes <= smallFolder.bytes;
}

/** Changes when the folder or one of its nearest `limit` entries does. */
function folderMark(folder: RawPath, own: Stats, limit: number): string {
	let [times, sizes] = [0, 0];
	for (const stats of limit > 0 ? sample(folder, limit) : []) {
		times += stats.mtimeMs % 1e9;
		sizes += stats.size;
	}
	return `${own.mtimeMs}:${times}:${sizes}`;
}

const megabyte = 2 ** 20;
/** Files over a megabyte have a share of their own, so that they cannot crowd out source files. */
const projectBudget = {entries: 50_000, small: 512 * megabyte, large: 256 * megabyte};
const homeBudget = {entries: 5000, small: 32 * megabyte, large: 32 * megabyte};
const ignoredFileLimit = 8 * megabyte;
const sampled = {top: 3000, nested: 100};
const sliceMs = 25;

const budgetReason = 'past the limit for one project';
const ignoredReason = 'ignored and large';

/** `overgrown` is an ignored folder that was small when the command began, and is not now. */
type ScanContext = {rules: IgnoreRules; depth: number; zone: 'project' | 'ignored' | 'overgrown'};
type Found = {name: string; path: RawPath; stats: Stats; old?: TreeNode};

const identityOf = (stats: Stats) => `${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;

function isCurrent(node: TreeNode | undefined, stats: Stats): node is TreeNode {
	const stamp = node?.stamp;
	return (
		!!stamp &&
		stamp[0] === stats.ctimeMs &&
		stamp[1] === stats.mtimeMs &&
		stamp[2] === stats.size &&
		stamp[3] === stats.ino
	);
}

/** Looks a path up with no fuss in the common case, which is most of a scan's time. */
function quickStat(file: RawPath): Stats | undefined {
	try {
		return lstatSync(fsPath(file));
	} catch {
		return unlessDenied(() => rawStats(file));
	}
}

/** The sandbox makes these at the top of the project, for as long as a command runs. */
function isSandboxFolder(name: string, folder: RawPath, depth: number): boolean {
	if (depth > 0) return leaseName.test(name);
	return name.startsWith('.') && !!unlessDenied(() => unlessMissing(() => isSandboxMountPoint(fromRawPath(folder))));
}

class Scan {
	readonly #blobs: Blobs;
	readonly #isRescan: boolean;
	readonly #isHome: boolean;
	readonly #ownData: RawPath;
	readonly #budget: typeof projectBudget;
	readonly #uncoveredBefore: Map<string | undefined, Entry>;
	readonly #started = Date.now();
	#pauseAt = Date.now() + sliceMs;

	constructor({project, home, dataFolder}: CheckpointOptions, blobs: Blobs, baseline?: TreeNode) {
		this.#blobs = blobs;
		this.#isRescan = !!baseline;
		this.#isHome = isWithin(project, realLocation(home));
		this.#ownData = toRawPath(realLocation(dataFolder));
		this.#budget = {...(this.#isHome ? homeBudget : projectBudget)};
		const leftOut = baseline ? nodesWhere(baseline, node => !!node.identity) : [];
		this.#uncoveredBefore = new Map(leftOut.map(node => [node.identity, node.entry]));
	}

	async folder(found: Found, outer: ScanContext): Promise<TreeNode> {
		const {name, path, stats, old} = found;
		const isKnown = this.#isRescan && old?.entry.kind === 'folder';
		const leaveOut = (reason: string) => {
			const limit = reason !== ignoredReason ? 0 : outer.depth <= 1 ? sampled.top : sampled.nested;
			return this.#uncovered(found, reason, folderMark(path, stats, limit));
		};
		if (this.#isRescan && old?.entry.kind === 'uncovered' && old.entry.isFolder) return leaveOut(old.entry.reason);
		if (!isKnown && (outer.zone === 'overgrown' || this.#budget.entries <= 0))
			return leaveOut(outer.zone === 'overgrown' ? ignoredReason : budgetReason);

		const isJudged = outer.zone === 'project' && outer.depth > 0;
		const isHidden = this.#isHome && name.startsWith('.');
		const ignored = isKnown ? !!old.ignored : isJudged && (isHidden || isIgnored(outer.rules, path, name, true));
		let {zone, rules} = outer;
		if (ignored) {
			const asBefore = old?.entry.kind === 'uncovered' && old.entry.reason === ignoredReason && leaveOut(ignoredReason);
			if (asBefore === old) return old;
			zone = isSmall(path) ? 'ignored' : 'overgrown';
			if (zone === 'overgrown' && !isKnown) return asBefore || leaveOut(ignoredReason);
		}

		const listed = isCurrent(old, stats) ? old.children : undefined;
		const names = listed?.map(child => child.name) ?? unlessDenied(() => rawNames(path));
		if (!names || (names.length > 0 && !listed && !unlessDenied(() => rawStats(childPath(path, '.')) ?? true)))
			return leaveOut(deniedReason);
		if (!isKnown && names.length > this.#budget.entries) return leaveOut(budgetReason);
		if (!isKnown) this.#budget.entries -= names.length;
		if (zone === 'project' && names.includes('.gitignore')) rules = withIgnoreFile(path, rules);

		const known = listed ? undefined : new Map(old?.children?.map(child => [child.name, child]));
		const place = {rules, zone, depth: outer.depth + 1};
		const children: TreeNode[] = [];
		const folders: Found[] = [];
		let isComplete = true;
		for (const [index, name] of names.entries()) {
			const old = listed ? listed[index] : known?.get(name);
			const file = old?.path ?? childPath(path, name);
			const stats = file === this.#ownData ? undefined : quickStat(file);
			if (!stats || (outer.depth < 2 && stats.isDirectory() && isSandboxFolder(name, file, outer.depth))) {
				isComplete = false;
				continue;
			}
			const child = {name, path: file, stats, old};
			const node = this.#unrestorable(child) ?? (stats.isDirectory() ? undefined : this.#file(child, place));
			if (node) children.push(node);
			else folders.push(child);
			if (node !== old && Date.now() > this.#pauseAt) {
				await setImmediate();
				this.#pauseAt = Date.now() + sliceMs;
			}
		}
		for (const child of folders) children.push(await this.folder(child, place));

		const isUnchanged = children.length === listed?.length && children.every((child, index) => child === listed[index]);
		if (old && isUnchanged && ignored === !!old.ignored) return old;
		const stamp = isComplete ? this.#stampOf(stats) : undefined;
		return {name, path, entry: saveEntry(path, stats, this.#blobs), stamp, ignored: ignored || undefined, children};
	}

	/** Git's data, and anything uncovered that a command moved here: undo would remove it and put nothing back. */
	#unrestorable(found: Found): TreeNode | undefined {
		if (isGitName(found.name)) return this.#uncovered(found, gitReason, 'present');
		if (found.old || !this.#isRescan) return undefined;
		const moved = this.#uncoveredBefore.get(identityOf(found.stats));
		return moved?.kind === 'uncovered' ? this.#uncovered(found, moved.reason) : undefined;
	}

	#file(found: Found, {rules, zone}: ScanContext): TreeNode {
		const {name, path, stats, old} = found;
		const wasCovered = !!old && old.entry.kind !== 'uncovered';
		if (stats.isFile() && stats.size <= changeLimit && !(this.#isRescan && wasCovered)) {
			if (this.#isRescan && old?.entry.kind === 'uncovered') return this.#uncovered(found, old.entry.reason);
			const isLarge = stats.size > ignoredFileLimit && (zone !== 'project' || isIgnored(rules, path, name, false));
			if (isLarge || zone === 'overgrown') return this.#uncovered(found, ignoredReason);
			const share = stats.size > megabyte ? 'large' : 'small';
			if (stats.size > this.#budget[share]) return this.#uncovered(found, budgetReason);
			this.#budget[share] -= stats.size;
		}
		if (wasCovered && isCurrent(old, stats)) return old;
		const entry = saveEntry(path, stats, this.#blobs);
		if (entry.kind === 'uncovered') return this.#uncovered(found, entry.reason, entry.mark);
		return {name, path, entry, stamp: entry === absent ? undefined : this.#stampOf(stats)};
	}

	#uncovered({name, path, stats, old}: Found, reason: string, mark?: string): TreeNode {
		const entry = uncovered(reason, stats, mark);
		const identity = identityOf(stats);
		const isAsBefore = old?.identity === identity && JSON.stringify(old.entry) === JSON.stringify(entry);
		return isAsBefore ? old : {name, path, entry, identity};
	}

	/** A second change within one tick of the file system's clock would leave the times as they are. */
	#stampOf({ctimeMs, mtimeMs, size, ino}: Stats): TreeNode['stamp'] {
		const tickMs = ctimeMs % 1000 === 0 ? 2100 : 30;
		return ctimeMs < this.#started - tickMs ? [ctimeMs, mtimeMs, size, ino] : undefined;
	}
}

/**
 * Saves the project as it is now, reading only what has changed since `previous`. A `rescan` is to be compared with
 * `previous`, so it covers what that did, whatever has grown or become ignored since.
 */
export async function scanProject(
	options: CheckpointOptions,
	blobs: Blobs,
	previous: TreeNode | undefined,
	kind: 'fresh' | 'rescan',
): Promise<TreeNode> {
	const root = {name: '', path: toRawPath(options.project), old: previous};
	const stats = rawStats(root.path);
	if (!stats?.isDirectory())
		return {name: '', path: root.path, entry: stats ? saveEntry(root.path, stats, blobs) : absent};
	const scan = new Scan(options, blobs, kind === 'rescan' ? previous : undefined);
	return scan.folder({...root, stats}, {rules: [], depth: 0, zone: 'project'});
}

const latestTreeFile = ({blobs}: Generation) => join(blobs.folder, 'latest.json');

/** An earlier run's snapshot spares reading and storing the project again. It is only a cache. */
function loadLatestTree(project: string, generation: Generation): TreeNode | undefined {
	return unlessFailing(() => loadTree(readJsonSync(latestTreeFile(generation)), toRawPath(project), generation.blobs));
}

/** Saves the whole project, ahead of a command. */
export async function takeSnapshot(
	store: Store,
	generation: Generation,
): Promise<{tree: TreeNode; unwatched: RawPath[]}> {
	const {options} = store;
	const {blobs} = generation;
	const tree = await scanProject(
		options,
		blobs,
		generation.tree ?? loadLatestTree(options.project, generation),
		'fresh',
	);
	const saved = saveTree(tree, blobs);
	blobs.sync();
	writeJsonSync(latestTreeFile(generation), saved, {mode: 0o600});

	const leftOut = nodesWhere(tree, node => node.entry.kind === 'uncovered');
	const pathsOf = (matches: (reason: string, isFolder: boolean) => boolean) =>
		leftOut.flatMap(({entry, path}) =>
			entry.kind === 'uncovered' && matches(entry.reason, entry.isFolder) ? path : [],
		);
	const overBudget = pathsOf(reason => reason === budgetReason).map(file => rawPathLabel(options.project, file));
	if (overBudget.length > 0) {
		store.warnOnce(
			'budget',
			`This folder is too large to save whole, so undo does not cover what commands do to ${shortList(overBudget)}. ` +
				'Changes by file tools are covered everywhere.',
		);
	}
	return {tree, unwatched: pathsOf((reason, isFolder) => isFolder && reason !== gitReason)};
}
