// Looking at paths whatever their bytes, depth and modes.
import {chmodSync, lstatSync, readdirSync, type Stats} from 'node:fs';
import path from 'node:path';
import {codeOf, unlessFailing, unlessMissing} from '../base/errors.ts';
import {labelOf} from '../files/location.ts';

/** An absolute path with one character for each byte, so that a name which is not UTF-8 survives. */
export type RawPath = string;

export const toRawPath = (file: string): RawPath => Buffer.from(file).toString('latin1');

export const fromRawPath = (raw: RawPath): string => Buffer.from(raw, 'latin1').toString();

export const rawPathLabel = (project: string, raw: RawPath): string => labelOf(project, fromRawPath(raw));

export const childPath = (folder: RawPath, name: string): RawPath =>
	folder.endsWith(path.sep) ? folder + name : folder + path.sep + name;

/** The form that `node:fs` takes. */
export const fsPath = (raw: RawPath): string | Buffer => (/[\x80-\xff]/.test(raw) ? Buffer.from(raw, 'latin1') : raw);

/** Runs a file operation, giving `undefined` when this user may not do it, or the path cannot be followed. */
export function unlessDenied<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch (error) {
		if (['EACCES', 'EPERM', 'EBUSY', 'ENAMETOOLONG', 'ELOOP'].includes(codeOf(error) ?? '')) return undefined;
		throw error;
	}
}

export const rawStats = (raw: RawPath): Stats | undefined =>
	unlessMissing(() => lstatSync(fsPath(raw), {throwIfNoEntry: false}));

export const rawNames = (raw: RawPath): string[] => unlessMissing(() => readdirSync(fsPath(raw), 'latin1')) ?? [];

/** `undefined` also for what is out of reach. The common case takes no detour, since it is most of a scan's time. */
export function visibleStats(file: RawPath): Stats | undefined {
	try {
		return lstatSync(fsPath(file));
	} catch {
		return unlessDenied(() => rawStats(file));
	}
}

/** Everything under a folder, nearest first. */
export function* walk(folder: RawPath): Generator<[RawPath, Stats]> {
	const folders = [folder];
	for (const next of folders) {
		for (const name of unlessDenied(() => rawNames(next)) ?? []) {
			const file = childPath(next, name);
			const stats = visibleStats(file);
			if (stats?.isDirectory()) folders.push(file);
			if (stats) yield [file, stats];
		}
	}
}

/** A path and the folders above it, up to the first that `isKnown`, outermost first. */
export function unknownAncestry(file: RawPath, isKnown: (file: RawPath) => boolean): RawPath[] {
	const found: RawPath[] = [];
	for (let next = file; !isKnown(next) && next !== found.at(-1); next = path.dirname(next)) found.push(next);
	return found.reverse();
}

/** What a file or folder is known by if it is moved. */
export const identityOf = (stats: Stats): string => `${stats.ino}-${stats.birthtimeMs}`;

/** How far a file system's times may lag. Whole seconds suggest one that keeps no finer. */
export const tickOf = (timeMs: number): number => (timeMs % 1000 === 0 ? 2100 : 30);

/** While the disk shows the same, so is the content. */
export type Stamp = [ctime: number, mtime: number, size: number, inode: number];

/** A second change within one tick would leave the times as they are, so a fresh stamp is made to match nothing. */
export function stampOf({ctimeMs, mtimeMs, size, ino}: Stats, now: number): Stamp {
	return [ctimeMs < now - tickOf(ctimeMs) ? ctimeMs : -1, mtimeMs, size, ino];
}

export function matchesStamp(stamp: Stamp | undefined, {ctimeMs, mtimeMs, size, ino}: Stats): boolean {
	return !!stamp && stamp[0] === ctimeMs && stamp[1] === mtimeMs && stamp[2] === size && stamp[3] === ino;
}

export const ownUser = process.getuid?.() ?? 0;

export const permissionsOf = (stats: Stats): number => stats.mode & 0o7777;

export const mayRead = 0o400;
export const mayList = 0o500;
export const mayFill = 0o700;

/** Permissions that the owner lacks and is given for a moment, so that `chmod 000` hides nothing from undo. */
export class BorrowedModes {
	/** The modes to go back to. */
	readonly originals = new Map<RawPath, number>();

	borrow(file: RawPath, stats: Stats, bits: number): void {
		if ((stats.mode & bits) === bits || stats.uid !== ownUser) return;
		unlessFailing(() => {
			chmodSync(fsPath(file), permissionsOf(stats) | bits);
			if (!this.originals.has(file)) this.originals.set(file, permissionsOf(stats));
		});
	}

	giveBack(): void {
		for (const [file, mode] of [...this.originals].sort(([a], [b]) => (a < b ? 1 : -1)))
			if (visibleStats(file)?.isSymbolicLink() === false) unlessFailing(() => chmodSync(fsPath(file), mode));
		this.originals.clear();
	}
}

/** The disk as a plan sees it. It goes by listings, so neither a link above nor other letter case counts as a path. */
export class DiskView {
	readonly modes = new BorrowedModes();
	readonly #folders = new Map<RawPath, boolean>();
	readonly #listings = new Map<RawPath, Set<string> | undefined>();

	statsOf(file: RawPath): Stats | undefined {
		const parent = path.dirname(file);
		const isListed = () => this.isFolder(parent) && (this.namesIn(parent)?.has(path.basename(file)) ?? true);
		const stats = parent === file || isListed() ? visibleStats(file) : undefined;
		const original = this.modes.originals.get(file);
		if (stats && original !== undefined) stats.mode += original - permissionsOf(stats);
		return stats;
	}

	isFolder(file: RawPath): boolean {
		for (const folder of unknownAncestry(file, each => this.#folders.has(each))) {
			const stats = this.statsOf(folder);
			if (stats?.isDirectory()) this.modes.borrow(folder, stats, mayList);
			this.#folders.set(folder, !!stats?.isDirectory());
		}
		return !!this.#folders.get(file);
	}

	/** `undefined` if the folder may not be listed. */
	namesIn(folder: RawPath): Set<string> | undefined {
		if (!this.#listings.has(folder)) {
			const names = this.isFolder(folder) ? unlessDenied(() => rawNames(folder)) : [];
			this.#listings.set(folder, names && new Set(names));
		}
		return this.#listings.get(folder);
	}

	/** For something that is about to be moved away. */
	hide(file: RawPath): void {
		this.namesIn(path.dirname(file))?.delete(path.basename(file));
		this.#folders.set(file, false);
	}
}
