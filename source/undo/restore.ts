import fs from 'node:fs';
import path from 'node:path';
import {unlessMissing} from '../base/errors.ts';
import {copyAttributes} from '../files/save.ts';
import type {Blobs} from './blobs.ts';
import {
	type Access,
	type Change,
	type FileEntry,
	fromRawPath,
	fsPath,
	isInPlace,
	isSame,
	type RawPath,
	rawStats,
	savePath,
	unlessDenied,
} from './entry.ts';
import {temporaryName} from './journal.ts';
import {childPath} from './tree.ts';

function setAccess(file: fs.PathLike, {mode, owner}: Access): void {
	if (owner) unlessDenied(() => fs.chownSync(file, ...owner));
	fs.chmodSync(file, mode);
}

function isRealFolder(folder: RawPath): boolean {
	const real = unlessMissing(() => fs.realpathSync.native(fsPath(folder), 'latin1'));
	return real === folder && !!rawStats(folder)?.isDirectory();
}

class Restorer {
	readonly #blobs: Blobs;
	readonly #step: string;
	/** Folders to give their mode at the end, since a read-only one must be filled first. */
	readonly #folders = new Map<RawPath, Access>();

	constructor(blobs: Blobs, step: string) {
		this.#blobs = blobs;
		this.#step = step;
	}

	remove({path: file, before, after}: Change): void {
		if (before.kind === 'none' || before.kind === after.kind) return;
		this.#enter(file);
		if (before.kind === 'folder') {
			fs.rmdirSync(fsPath(file));
			this.#folders.delete(file);
		} else {
			this.#assertAsPlanned({path: file, before, after});
			fs.unlinkSync(fsPath(file));
		}
	}

	write(change: Change): void {
		const {path: file, before, after} = change;
		if (after.kind === 'none') return;
		this.#enter(file);
		if (after.kind === 'folder') {
			if (before.kind !== 'folder') fs.mkdirSync(fsPath(file), after.mode | 0o700);
			this.#folders.set(file, after);
			return;
		}
		this.#assertAsPlanned(change);
		if (after.kind === 'link') this.#replace(file, temporary => fs.symlinkSync(fsPath(after.target), temporary));
		if (after.kind !== 'file') return;
		const bytes = this.#blobs.read(after.blob);
		if (!bytes) throw new Error(`The saved copy of ${fromRawPath(file)} has gone.`);
		const isReplaced =
			!isInPlace(before, after) &&
			this.#replace(file, temporary => {
				fs.writeFileSync(temporary, '', {flag: 'wx', mode: 0o600});
				// Undo must not write through a hard link that the turn made, even to keep attributes.
				if (before.kind === 'file' && !copyAttributes(fsPath(file), temporary) && !before.inode) return false;
				fs.chmodSync(temporary, after.mode | 0o200);
				fs.writeFileSync(temporary, bytes, {flush: before.kind === 'file'});
				setAccess(temporary, after);
				return true;
			});
		if (isReplaced) return;
		fs.chmodSync(fsPath(file), after.mode | 0o200);
		fs.writeFileSync(fsPath(file), bytes, {flag: 'r+'});
		fs.truncateSync(fsPath(file), bytes.length);
		setAccess(fsPath(file), after);
	}

	/** Joins a file to its hard link again, if the two are alike. */
	relink(file: RawPath, entry: FileEntry): void {
		const {twin} = entry;
		if (!twin || !isRealFolder(path.dirname(twin)) || rawStats(twin)?.ino === rawStats(file)?.ino) return;
		if (isSame(savePath(twin, this.#blobs), entry))
			this.#replace(file, temporary => fs.linkSync(fsPath(twin), temporary));
	}

	closeFolders(): void {
		for (const [folder, access] of [...this.#folders].sort(([a], [b]) => (a < b ? 1 : -1)))
			if (isRealFolder(folder)) setAccess(fsPath(folder), access);
	}

	#enter(file: RawPath): void {
		const folder = path.dirname(file);
		if (!isRealFolder(folder)) throw new Error(`${fromRawPath(folder)} is no longer a folder.`);
		const mode = (rawStats(folder)?.mode ?? 0) & 0o7777;
		if (mode & 0o200) return;
		if (!this.#folders.has(folder)) this.#folders.set(folder, {mode});
		fs.chmodSync(fsPath(folder), mode | 0o200);
	}

	/** A save made since the plan has no copy in the store, so it must not be overwritten. */
	#assertAsPlanned({path: file, before, after}: Change): void {
		const now = savePath(file, this.#blobs);
		if (now.kind !== 'none' && !isSame(now, before) && !isSame(now, after))
			throw new Error(`${fromRawPath(file)} changed just now.`);
	}

	/** `make` may return false, which leaves the file as it is. */
	#replace(file: RawPath, make: (temporary: fs.PathLike) => unknown): boolean {
		const temporary = fsPath(childPath(path.dirname(file), temporaryName(this.#step)));
		try {
			const isMade = make(temporary) !== false;
			if (isMade) fs.renameSync(temporary, fsPath(file));
			return isMade;
		} finally {
			unlessMissing(() => fs.unlinkSync(temporary));
		}
	}
}

/** Carries out a plan. Wherever it is stopped, each file is as it was or as planned. */
export function restore(changes: Change[], blobs: Blobs, step: string): void {
	const restorer = new Restorer(blobs, step);
	try {
		for (const change of changes.toReversed()) restorer.remove(change);
		for (const change of changes) restorer.write(change);
		for (const {path: file, after} of changes) if (after.kind === 'file') restorer.relink(file, after);
	} finally {
		restorer.closeFolders();
	}
}
