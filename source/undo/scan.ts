import {lstatSync, readFileSync, type Stats} from 'node:fs';
import {setImmediate} from 'node:timers/promises';
import type {Ignore} from 'ignore';
import ignore from 'ignore';
import {unlessMissing} from '../base/errors.ts';
import {isWithin, withSlashes} from '../base/paths.ts';
import {realLocation} from '../files/location.ts';
import {isPlaceholder, leaseName} from '../files/mountPoint.ts';
import {changeLimit} from '../files/textFile.ts';
import type {Blobs} from './blobs.ts';
import {
	deniedReason,
	type Entry,
	entryOf,
	gitReason,
	isGitName,
	namesIn,
	none,
	onDisk,
	type RawPath,
	rawPathOf,
	statsOf,
	textOf,
	uncovered,
	unlessDenied,
} from './entry.ts';
import type {CheckpointOptions} from './store.ts';
import {childPath, type Node, nodesWhere} from './tree.ts';

/** The ignore files in force, innermost first. `start` is where a path becomes relative to the file's folder. */
export type Rules = Array<{start: number; patterns: Ignore}>;

const alwaysIgnored = new Set(['node_modules', '.venv', '__pycache__', '.pytest_cache', '.mypy_cache', '.ruff_cache']);
const rulesSizeLimit = 2 ** 20;
const smallFolder = {entries: 1000, bytes: 32 * 2 ** 20};

/** Keeps parsed rules, and with them their answers, from scan to scan. */
const parsed = new Map<RawPath, {text: string; patterns: Ignore}>();

export function withRulesOf(folder: RawPath, outer: Rules): Rules {
	const file = childPath(folder, '.gitignore');
	const text = unlessDenied(() => {
		const stats = statsOf(file);
		if (!stats?.isFile() || stats.size > rulesSizeLimit) return undefined;
		return unlessMissing(() => readFileSync(onDisk(file), 'utf8'));
	});
	if (!text) return outer;
	let rules = parsed.get(file);
	if (rules?.text !== text) rules = {text, patterns: ignore({ignorecase: false, allowRelativePaths: true}).add(text)};
	parsed.set(file, rules);
	return [{start: childPath(folder, '').length, patterns: rules.patterns}, ...outer];
}

export function isIgnored(rules: Rules, file: RawPath, name: string, isFolder: boolean): boolean {
	if (alwaysIgnored.has(name)) return true;
	for (const {start, patterns} of rules) {
		const {ignored, unignored} = patterns.test(withSlashes(textOf(file.slice(start))) + (isFolder ? '/' : ''));
		if (ignored || unignored) return ignored;
	}
	return false;
}

/** Up to `limit` of the entries under a folder, nearest first. */
function* sample(folder: RawPath, limit: number): Generator<Stats> {
	const folders = [folder];
	let seen = 0;
	for (const next of folders) {
		for (const name of unlessDenied(() => namesIn(next)) ?? []) {
			if (seen++ === limit) return;
			const file = childPath(next, name);
			const stats = unlessDenied(() => statsOf(file));
			if (stats?.isDirectory()) folders.push(file);
			if (stats) yield stats;
		}
	}
}

export function isSmall(folder: RawPath): boolean {
	let [entries, bytes] = [0, 0];
	for (const stats of sample(folder, smallFolder.entries + 1)) {
		entries++;
		bytes += stats.size;
	}
	return entries <= smallFolder.entries && bytes <= smallFolder.bytes;
}

/** Changes when the folder or one of its nearest `limit` entries does. */
export function folderMark(folder: RawPath, own: Stats, limit: number): string {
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

export const budgetReason = 'past the limit for one project';
const ignoredReason = 'ignored and large';

/** `overgrown` is an ignored folder that was small when the command began, and is not now. */
type Place = {rules: Rules; depth: number; zone: 'project' | 'ignored' | 'overgrown'};
type Found = {name: string; path: RawPath; stats: Stats; old?: Node};

const identityOf = (stats: Stats) => `${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;

function isCurrent(node: Node | undefined, stats: Stats): node is Node {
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
function lookUp(file: RawPath): Stats | undefined {
	try {
		return lstatSync(onDisk(file));
	} catch {
		return unlessDenied(() => statsOf(file));
	}
}

/** The sandbox makes these at the top of the project, for as long as a command runs. */
function isSandboxFolder(name: string, folder: RawPath, depth: number): boolean {
	if (depth > 0) return leaseName.test(name);
	return name.startsWith('.') && !!unlessDenied(() => unlessMissing(() => isPlaceholder(textOf(folder))));
}

class Scan {
	readonly #blobs: Blobs;
	readonly #isSequel: boolean;
	readonly #isHome: boolean;
	readonly #ownData: RawPath;
	readonly #left: typeof projectBudget;
	readonly #uncoveredBefore: Map<string | undefined, Entry>;
	readonly #started = Date.now();
	#pauseAt = Date.now() + sliceMs;

	constructor({project, home, dataFolder}: CheckpointOptions, blobs: Blobs, baseline?: Node) {
		this.#blobs = blobs;
		this.#isSequel = !!baseline;
		this.#isHome = isWithin(project, realLocation(home));
		this.#ownData = rawPathOf(realLocation(dataFolder));
		this.#left = {...(this.#isHome ? homeBudget : projectBudget)};
		const left = baseline ? nodesWhere(baseline, node => !!node.identity) : [];
		this.#uncoveredBefore = new Map(left.map(node => [node.identity, node.entry]));
	}

	async folder(found: Found, outer: Place): Promise<Node> {
		const {name, path, stats, old} = found;
		const isKnown = this.#isSequel && old?.entry.kind === 'folder';
		const leaveOut = (reason: string) => {
			const limit = reason !== ignoredReason ? 0 : outer.depth <= 1 ? sampled.top : sampled.nested;
			return this.#uncovered(found, reason, folderMark(path, stats, limit));
		};
		if (this.#isSequel && old?.entry.kind === 'uncovered' && old.entry.isFolder) return leaveOut(old.entry.reason);
		if (!isKnown && (outer.zone === 'overgrown' || this.#left.entries <= 0))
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
		const names = listed?.map(child => child.name) ?? unlessDenied(() => namesIn(path));
		if (!names || (names.length > 0 && !listed && !unlessDenied(() => statsOf(childPath(path, '.')) ?? true)))
			return leaveOut(deniedReason);
		if (!isKnown && names.length > this.#left.entries) return leaveOut(budgetReason);
		if (!isKnown) this.#left.entries -= names.length;
		if (zone === 'project' && names.includes('.gitignore')) rules = withRulesOf(path, rules);

		const known = listed ? undefined : new Map(old?.children?.map(child => [child.name, child]));
		const place = {rules, zone, depth: outer.depth + 1};
		const children: Node[] = [];
		const folders: Found[] = [];
		let isComplete = true;
		for (const [index, name] of names.entries()) {
			const old = listed ? listed[index] : known?.get(name);
			const file = old?.path ?? childPath(path, name);
			const stats = file === this.#ownData ? undefined : lookUp(file);
			if (!stats || (outer.depth < 2 && stats.isDirectory() && isSandboxFolder(name, file, outer.depth))) {
				isComplete = false;
				continue;
			}
			const child = {name, path: file, stats, old};
			const node = this.#setAside(child) ?? (stats.isDirectory() ? undefined : this.#file(child, place));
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
		return {name, path, entry: entryOf(path, stats, this.#blobs), stamp, ignored: ignored || undefined, children};
	}

	/** Git's data, and anything uncovered that a command moved here: undo would remove it and put nothing back. */
	#setAside(found: Found): Node | undefined {
		if (isGitName(found.name)) return this.#uncovered(found, gitReason, 'present');
		if (found.old || !this.#isSequel) return undefined;
		const moved = this.#uncoveredBefore.get(identityOf(found.stats));
		return moved?.kind === 'uncovered' ? this.#uncovered(found, moved.reason) : undefined;
	}

	#file(found: Found, {rules, zone}: Place): Node {
		const {name, path, stats, old} = found;
		const wasCovered = !!old && old.entry.kind !== 'uncovered';
		if (stats.isFile() && stats.size <= changeLimit && !(this.#isSequel && wasCovered)) {
			if (this.#isSequel && old?.entry.kind === 'uncovered') return this.#uncovered(found, old.entry.reason);
			const isLarge = stats.size > ignoredFileLimit && (zone !== 'project' || isIgnored(rules, path, name, false));
			if (isLarge || zone === 'overgrown') return this.#uncovered(found, ignoredReason);
			const share = stats.size > megabyte ? 'large' : 'small';
			if (stats.size > this.#left[share]) return this.#uncovered(found, budgetReason);
			this.#left[share] -= stats.size;
		}
		if (wasCovered && isCurrent(old, stats)) return old;
		const entry = entryOf(path, stats, this.#blobs);
		if (entry.kind === 'uncovered') return this.#uncovered(found, entry.reason, entry.mark);
		return {name, path, entry, stamp: entry === none ? undefined : this.#stampOf(stats)};
	}

	#uncovered({name, path, stats, old}: Found, reason: string, mark?: string): Node {
		const entry = uncovered(reason, stats, mark);
		const identity = identityOf(stats);
		const isAsBefore = old?.identity === identity && JSON.stringify(old.entry) === JSON.stringify(entry);
		return isAsBefore ? old : {name, path, entry, identity};
	}

	/** A second change within one tick of the file system's clock would leave the times as they are. */
	#stampOf({ctimeMs, mtimeMs, size, ino}: Stats): Node['stamp'] {
		const tickMs = ctimeMs % 1000 === 0 ? 2100 : 30;
		return ctimeMs < this.#started - tickMs ? [ctimeMs, mtimeMs, size, ino] : undefined;
	}
}

/**
 * Saves the project as it is now, reading only what has changed since `previous`. A `sequel` is to be compared with
 * `previous`, so it covers what that did, whatever has grown or become ignored since.
 */
export async function scanProject(
	options: CheckpointOptions,
	blobs: Blobs,
	previous: Node | undefined,
	kind: 'fresh' | 'sequel',
): Promise<Node> {
	const root = {name: '', path: rawPathOf(options.project), old: previous};
	const stats = statsOf(root.path);
	if (!stats?.isDirectory()) return {name: '', path: root.path, entry: stats ? entryOf(root.path, stats, blobs) : none};
	const scan = new Scan(options, blobs, kind === 'sequel' ? previous : undefined);
	return scan.folder({...root, stats}, {rules: [], depth: 0, zone: 'project'});
}
