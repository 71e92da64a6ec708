import {lstatSync, readdirSync, readFileSync, readlinkSync, type Stats} from 'node:fs';
import path from 'node:path';
import {codeOf, unlessMissing} from '../base/errors.ts';
import {megabytes} from '../base/text.ts';
import {labelOf} from '../files/location.ts';
import {changeLimit} from '../files/textFile.ts';
import type {BlobRef, Blobs} from './blobs.ts';

/** An absolute path with one character for each byte, so that a name which is not UTF-8 survives. */
export type RawPath = string;

export const toRawPath = (file: string): RawPath => Buffer.from(file).toString('latin1');

export const fromRawPath = (raw: RawPath): string => Buffer.from(raw, 'latin1').toString();

export const rawPathLabel = (project: string, raw: RawPath): string => labelOf(project, fromRawPath(raw));

/** The form that `node:fs` takes. */
export const fsPath = (raw: RawPath): string | Buffer => (/[\x80-\xff]/.test(raw) ? Buffer.from(raw, 'latin1') : raw);

export const rawStats = (raw: RawPath): Stats | undefined =>
	unlessMissing(() => lstatSync(fsPath(raw), {throwIfNoEntry: false}));

export const rawNames = (raw: RawPath): string[] => unlessMissing(() => readdirSync(fsPath(raw), 'latin1')) ?? [];

/** Runs a file operation, giving `undefined` when this user may not do it. */
export function unlessDenied<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch (error) {
		if (['EACCES', 'EPERM', 'EBUSY', 'ENAMETOOLONG'].includes(codeOf(error) ?? '')) return undefined;
		throw error;
	}
}

export type Access = {mode: number; owner?: [uid: number, gid: number]};

export type FileEntry = Access & {
	kind: 'file';
	blob: BlobRef;
	/** Only for a file with several hard links. */
	inode?: string;
	/** Another of those links. */
	twin?: RawPath;
};

/** What a path holds. Of something uncovered there is only a `mark`, which changes when it does. */
export type Entry =
	| {kind: 'none'}
	| FileEntry
	| (Access & {kind: 'folder'})
	| {kind: 'link'; target: RawPath}
	| {kind: 'uncovered'; reason: string; mark: string; isFolder: boolean};

/** `generated` means inside an ignored folder. */
export type Change = {path: RawPath; before: Entry; after: Entry; generated?: boolean};

export const absent: Entry = {kind: 'none'};
export const gitReason = "git's own data";
export const deniedReason = 'not readable';

const markOf = (stats: Stats): string => `${stats.size}:${stats.mtimeMs}:${stats.mode}`;

export function uncovered(reason: string, stats: Stats, mark = markOf(stats)): Entry {
	return {kind: 'uncovered', reason, mark, isFolder: stats.isDirectory()};
}

export const isFolder = (entry: Entry): boolean =>
	entry.kind === 'folder' || (entry.kind === 'uncovered' && entry.isFolder);

export function isSame(a: Entry, b: Entry): boolean {
	if (a.kind === 'file' && b.kind === 'file') return a.mode === b.mode && a.blob.hash === b.blob.hash;
	if (a.kind === 'folder' && b.kind === 'folder') return a.mode === b.mode;
	if (a.kind === 'link' && b.kind === 'link') return a.target === b.target;
	if (a.kind === 'uncovered' && b.kind === 'uncovered') return a.mark === b.mark;
	return a.kind === b.kind;
}

/** Whether a change was made to a hard-linked file itself, and so to all its names. */
export const isInPlace = (a: Entry, b: Entry): boolean =>
	a.kind === 'file' && b.kind === 'file' && a.inode !== undefined && a.inode === b.inode;

export const involvesFile = ({before, after}: Pick<Change, 'before' | 'after'>): boolean =>
	[before, after].some(entry => entry.kind !== 'none' && !isFolder(entry));

/** Whether a change is worth listing: folders go with their files, and what tools generate is noise unless lost. */
export function isNotable({before, after, generated}: Change): boolean {
	return involvesFile({before, after}) && (!generated || after.kind === 'none');
}

const [ownUser, ownGroup] = [process.getuid?.() ?? 0, process.getgid?.() ?? 0];

/** Describes what a path holds, and saves its content if there is any. */
export function saveEntry(file: RawPath, stats: Stats, blobs: Blobs): Entry {
	const access: Access = {mode: stats.mode & 0o7777};
	if (stats.uid !== ownUser || stats.gid !== ownGroup) access.owner = [stats.uid, stats.gid];
	if (stats.isDirectory()) return {kind: 'folder', ...access};
	if (stats.isSymbolicLink()) {
		const target = unlessMissing(() => readlinkSync(fsPath(file), 'latin1'));
		return target === undefined ? absent : {kind: 'link', target};
	}
	if (!stats.isFile()) return uncovered('a device, pipe or socket', stats, 'special');
	if (stats.size > changeLimit) return uncovered(`over ${megabytes(changeLimit)}`, stats);
	const bytes = unlessDenied(() => unlessMissing(() => readFileSync(fsPath(file))) ?? null);
	if (!bytes) return bytes === null ? absent : uncovered(deniedReason, stats);
	const inode = stats.nlink > 1 ? `${stats.dev}:${stats.ino}` : undefined;
	return {kind: 'file', ...access, blob: blobs.put(bytes), inode};
}

export const isGitName = (name: string): boolean => name.length === 4 && name.toLowerCase() === '.git';

export function savePath(file: RawPath, blobs: Blobs): Entry {
	const stats = rawStats(file);
	if (!stats) return absent;
	return file.split(path.sep).some(isGitName) ? uncovered(gitReason, stats) : saveEntry(file, stats, blobs);
}

/** Each path's changes in order. One that starts where the last ended is joined to it; a gap is somebody else's edit. */
export function chainsByPath(changes: Change[]): Map<RawPath, Change[]> {
	const chains = new Map<RawPath, Change[]>();
	for (const change of changes) {
		const chain = chains.get(change.path) ?? [];
		const last = chain.at(-1);
		const joined = last && isSame(last.after, change.before) ? {...change, before: last.before} : change;
		if (joined !== change) chain.pop();
		if (!isSame(joined.before, joined.after)) chain.push(joined);
		if (chain.length > 0) chains.set(change.path, chain);
		else chains.delete(change.path);
	}
	return chains;
}

export function netChanges(changes: Change[]): Change[] {
	return [...chainsByPath(changes).values()]
		.flatMap(chain => chain.reduce((first, last) => ({...last, before: first.before})))
		.filter(({before, after}) => !isSame(before, after));
}
