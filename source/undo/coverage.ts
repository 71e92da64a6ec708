// What a checkpoint copies first, and what it may leave out.
import {readFileSync} from 'node:fs';
import path from 'node:path';
import ignore, {type Ignore} from 'ignore';
import {unlessMissing} from '../base/errors.ts';
import {isWithin, withSlashes} from '../base/paths.ts';
import {projectFolders, realLocation} from '../files/location.ts';
import {childPath, fromRawPath, fsPath, type RawPath, toRawPath, unlessDenied, visibleStats, walk} from './disk.ts';
import type {TreeNode} from './tree.ts';

const megabyte = 2 ** 20;

/** Files over this size have a share of their own, so that they cannot crowd out source files. */
export const smallFileSize = megabyte;

export type Budget = {entries: number; small: number; large: number};

const projectBudget: Budget = {entries: 300_000, small: 2048 * megabyte, large: 1024 * megabyte};
const homeBudget: Budget = {entries: 5000, small: 32 * megabyte, large: 32 * megabyte};

type Places = {project: string; home: string};

export const holdsHome = ({project, home}: Places): boolean => isWithin(project, realLocation(home));

export const budgetFor = (options: Places & {budget?: Budget}): Budget =>
	options.budget ?? (holdsHome(options) ? homeBudget : projectBudget);

/** The ignore files in force, innermost first. `start` is where a path becomes relative to the file's folder. */
export type IgnoreRules = Array<{
	start: number;
	patterns: {test(path: string): {ignored: boolean; unignored: boolean}};
}>;

const rulesSizeLimit = megabyte;

/** Keeps parsed rules, and with them their answers, from scan to scan. */
const parsedRules = new Map<RawPath, {text: string; patterns: Ignore}>();

export function withIgnoreFile(folder: RawPath, outer: IgnoreRules): IgnoreRules {
	const file = childPath(folder, '.gitignore');
	const stats = visibleStats(file);
	if (!stats?.isFile() || stats.size > rulesSizeLimit) return outer;
	const text = unlessDenied(() => unlessMissing(() => readFileSync(fsPath(file), 'utf8')));
	if (!text) return outer;
	let rules = parsedRules.get(file);
	if (rules?.text !== text) rules = {text, patterns: ignore({ignorecase: false, allowRelativePaths: true}).add(text)};
	parsedRules.set(file, rules);
	return [{start: childPath(folder, '').length, patterns: rules.patterns}, ...outer];
}

export function isIgnored(rules: IgnoreRules, file: RawPath, isFolder: boolean): boolean {
	for (const {start, patterns} of rules) {
		const {ignored, unignored} = patterns.test(withSlashes(fromRawPath(file.slice(start))) + (isFolder ? '/' : ''));
		if (ignored || unignored) return ignored;
	}
	return false;
}

/** The rules of the repository above a project, unless they ignore all of it. */
export function rulesAbove(places: Places): IgnoreRules {
	let rules: IgnoreRules = [];
	for (const folder of projectFolders(places).slice(0, -1)) rules = withIgnoreFile(toRawPath(folder), rules);
	return isIgnored(rules, toRawPath(places.project), true) ? [] : rules;
}

const cacheNames = new Set([
	...['node_modules', '.pnpm-store', '.next', '.nuxt', '.svelte-kit', '.angular', '.turbo', '.parcel-cache'],
	...['.venv', '__pycache__', '.pytest_cache', '.mypy_cache', '.ruff_cache', '.tox', '.nox'],
	...['.gradle', '.dart_tool', '.stack-work', '.zig-cache', '.ccache'],
]);

/** Names that only a tool gives, though a project may keep what is in them. */
const toolFolderName = /^(?:_site|\.output|cmake-build-.+|Pods|DerivedData|\.yarn|\.nx|\.terraform)$/;

/** These could hold anything, so each needs beside it the manifest of a tool that makes it. */
const buildFolders: Array<[name: RegExp, manifest: RegExp]> = [
	[/^(?:dist(?:-.+)?|build|coverage)$/, /^package\.json$/],
	[/^(?:dist|build)$/, /^(?:pyproject\.toml|setup\.py)$/],
	[/^build$/, /^(?:(?:build|settings)\.gradle(?:\.kts)?|pubspec\.yaml)$/],
	[/^_?build(?:[-_].+)?$/, /^(?:CMakeLists\.txt|meson\.build)$/],
	[/^(?:_build|deps)$/, /^(?:mix\.exs|rebar\.config|dune-project)$/],
	[/^\.build$/, /^Package\.swift$/],
	[/^out$/, /^(?:next\.config\.\w+|foundry\.toml|build\.mill|\.gn)$/],
	[/^target$/, /^(?:Cargo\.toml|pom\.xml|build\.sbt|project\.clj)$/],
	[/^(?:bin|obj)$/, /\.(?:cs|fs|vb)proj$/],
	[/^vendor$/, /^(?:go\.mod|composer\.json|Gemfile)$/],
];

/** Build output counts only where it is ignored too. `siblings` are the names in the folder above. */
export function rebuildableByName(name: string, ignored: boolean, siblings: string[]): TreeNode['rebuildable'] {
	if (cacheNames.has(name)) return 'cache';
	if (!ignored) return undefined;
	const hasManifest = buildFolders.some(
		([folder, manifest]) => folder.test(name) && siblings.some(sibling => manifest.test(sibling)),
	);
	return hasManifest || toolFolderName.test(name) ? 'build' : undefined;
}

/** A Python environment or a CMake build can share its folder with source, so those too must be ignored to count. */
export function declaresCache(names: string[], ignored: boolean): boolean {
	return ['CACHEDIR.TAG', ...(ignored ? ['pyvenv.cfg', 'CMakeCache.txt'] : [])].some(tag => names.includes(tag));
}

/** The most that is worth copying of a folder that a tool can make again. */
export const rebuildableLimits = {
	cache: {entries: 1000, bytes: 32 * megabyte},
	build: {entries: 10_000, bytes: 256 * megabyte},
};

/** Files over `largest` are not counted, since each of those is covered or not by itself. */
export function fitsIn(
	folder: RawPath,
	{entries, bytes}: {entries: number; bytes: number},
	largest = Infinity,
): boolean {
	for (const [, stats] of walk(folder)) {
		if (stats.isFile() && stats.size <= largest) bytes -= stats.size;
		if (--entries < 0 || bytes < 0) return false;
	}
	return true;
}

const sourceName =
	/\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|kts?|scala|swift|[ch](?:pp|xx)?|cc|cs|fs|mm?|php|lua|dart|exs?|erl|hs|ml|clj|zig|r|jl|pl|sh|sql|vue|svelte|html|s?css|md|rst|toml|ya?ml|proto|tf)$/i;

/** Whether a folder's names suggest images or data rather than source. A name with no extension may be a folder. */
export function holdsAssets(names: string[]): boolean {
	const sample = names.length > 100 ? names.filter((_, index) => index % Math.ceil(names.length / 100) === 0) : names;
	const sources = sample.filter(name => sourceName.test(name)).length;
	if (sample !== names) return sources < sample.length / 5;
	return sources === 0 && names.some(name => path.extname(name) !== '');
}
