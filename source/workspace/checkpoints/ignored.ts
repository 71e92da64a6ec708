import type {Stats} from 'node:fs';
import {readFileSync} from 'node:fs';
import ignore, {type Ignore} from 'ignore';
import {unlessMissing} from '../../protocol/errors.ts';
import {withSlashes} from '../../protocol/paths.ts';
import {namesIn, onDisk, type RawPath, statsOf, textOf, unlessDenied} from './paths.ts';
import {childPath} from './tree.ts';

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
