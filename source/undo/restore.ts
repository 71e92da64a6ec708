import fs from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../base/errors.ts';
import {changeLimit} from '../files/textFile.ts';
import {Blanks} from './blanks.ts';
import {type BlobRef, type Blobs, piecesOf} from './blobs.ts';
import {
	BorrowedModes,
	childPath,
	fromRawPath,
	fsPath,
	mayFill,
	mayList,
	type RawPath,
	rawStats,
	unknownAncestry,
	unlessDenied,
	visibleStats,
} from './disk.ts';
import {type Access, type Change, type FileEntry, isInPlace, isSame, savePath} from './entry.ts';
import {temporaryName} from './journal.ts';
import {waitingPlace} from './moves.ts';
import type {Plan} from './plan.ts';

function setOwner(file: fs.PathLike, {owner}: Access): void {
	if (owner) unlessDenied(() => fs.chownSync(file, ...owner));
}

function setAccess(file: fs.PathLike, access: Access): void {
	setOwner(file, access);
	fs.chmodSync(file, access.mode);
}

function writeBlob(target: fs.PathLike, flags: string, blob: BlobRef, blobs: Blobs, flush: boolean): void {
	const descriptor = fs.openSync(target, flags, 0o600);
	try {
		for (const piece of piecesOf(blob)) {
			const bytes = blobs.read(piece);
			if (!bytes) throw new Error('a saved copy has gone.');
			fs.writeFileSync(descriptor, bytes);
		}
		if (flush) fs.fsyncSync(descriptor);
	} finally {
		fs.closeSync(descriptor);
	}
}

/** For a file with other hard links, or attributes, that a rename would leave behind. */
function overwrite(file: RawPath, entry: FileEntry, blobs: Blobs): void {
	fs.chmodSync(fsPath(file), entry.mode | 0o600);
	writeBlob(fsPath(file), 'r+', entry.blob, blobs, false);
	fs.truncateSync(fsPath(file), entry.blob.size);
	setAccess(fsPath(file), entry);
}

/** Finishes the writes in place that a kill cut short. Such a file is the start of the new and the end of the old. */
export function finishTornWrites(changes: Change[], blobs: Blobs): void {
	for (const {path: file, before, after} of changes) {
		if (before.kind !== 'file' || after.kind !== 'file' || !isInPlace(before, after)) continue;
		if (Math.max(before.blob.size, after.blob.size, visibleStats(file)?.size ?? 0) > changeLimit) continue;
		const now = unlessFailing(() => savePath(file, blobs));
		if (now?.kind !== 'file' || !isInPlace(now, after) || isSame(now, before) || isSame(now, after)) continue;
		const [torn, old, wanted] = [now, before, after].map(entry => blobs.read(entry.blob));
		if (!torn || !old || !wanted) continue;
		const differs = torn.findIndex((byte, index) => byte !== wanted[index]);
		const written = differs === -1 ? torn.length : differs;
		if (torn.equals(wanted) || torn.subarray(written).equals(old.subarray(written))) overwrite(file, after, blobs);
	}
}

class Restorer {
	/** Folders get their modes at the end, since a read-only one must be filled first. */
	readonly modes = new BorrowedModes();
	readonly #blobs: Blobs;
	readonly #step: string;
	readonly blanks: Blanks;
	/** The folders that have been found to be real, with no link above them, and their inodes. */
	readonly #reached = new Map<RawPath, number>();

	constructor(blobs: Blobs, step: string, changes: Change[]) {
		this.#blobs = blobs;
		this.#step = step;
		this.blanks = new Blanks(step, changes);
	}

	move(from: RawPath, to: RawPath): void {
		if (from === to) return;
		this.#enter(from);
		this.#enter(to);
		if (rawStats(to)) throw new Error(`${fromRawPath(to)} changed just now.`);
		fs.renameSync(fsPath(from), fsPath(to));
	}

	remove(change: Change): void {
		const {path: file, before, after} = change;
		if (before.kind === 'none' || before.kind === after.kind) return;
		this.#enter(file);
		if (before.kind === 'folder') {
			fs.rmdirSync(fsPath(file));
			this.#reached.delete(file);
			this.modes.originals.delete(file);
		} else {
			this.#assertAsPlanned(change);
			fs.unlinkSync(fsPath(file));
		}
	}

	write(change: Change): void {
		const {path: file, before, after} = change;
		if (after.kind === 'none') return;
		this.#enter(file);
		if (after.kind === 'folder') {
			if (before.kind !== 'folder') fs.mkdirSync(fsPath(file), after.mode | mayFill);
			setOwner(fsPath(file), after);
			this.modes.originals.set(file, after.mode);
			return;
		}
		this.#assertAsPlanned(change);
		if (after.kind === 'link') this.#replace(file, temporary => fs.symlinkSync(fsPath(after.target), temporary));
		if (after.kind !== 'file') return;
		const isReplaced =
			!isInPlace(before, after) &&
			this.#replace(file, temporary => {
				if (before.kind === 'file') {
					// Undo must not write through a hard link that the turn made, even to keep attributes.
					if (!this.blanks.make(file, temporary) && !before.inode) return false;
					fs.chmodSync(temporary, after.mode | 0o200);
				}
				writeBlob(temporary, before.kind === 'file' ? 'w' : 'wx', after.blob, this.#blobs, before.kind === 'file');
				setAccess(temporary, after);
				return true;
			});
		if (!isReplaced && before.kind === 'file') this.#overwrite(file, before, after);
	}

	/** Joins a file to its hard link again, if the two are alike. */
	relink(file: RawPath, entry: FileEntry): void {
		const {twin} = entry;
		if (!twin || !this.#reach(path.dirname(twin)) || rawStats(twin)?.ino === rawStats(file)?.ino) return;
		if (isSame(savePath(twin, this.#blobs), entry))
			this.#replace(file, temporary => fs.linkSync(fsPath(twin), temporary));
	}

	#overwrite(file: RawPath, before: FileEntry, after: FileEntry): void {
		try {
			overwrite(file, after, this.#blobs);
		} catch (error) {
			// Even on a full disk, the old content fits where it was.
			unlessFailing(() => overwrite(file, before, this.#blobs));
			throw error;
		}
	}

	/** Gives a folder's stats if it is a real one. Each folder above is looked at once, so depth costs little. */
	#reach(folder: RawPath): fs.Stats | undefined {
		for (const next of unknownAncestry(folder, each => this.#reached.has(each))) {
			const stats = rawStats(next);
			if (!stats?.isDirectory()) return undefined;
			this.modes.borrow(next, stats, mayList);
			this.#reached.set(next, stats.ino);
		}
		const stats = rawStats(folder);
		return stats?.isDirectory() && stats.ino === this.#reached.get(folder) ? stats : undefined;
	}

	#enter(file: RawPath): void {
		const folder = path.dirname(file);
		const stats = this.#reach(folder);
		if (!stats) throw new Error(`${fromRawPath(folder)} is no longer a folder.`);
		this.modes.borrow(folder, stats, mayFill);
	}

	/** A save made since the plan has no copy in the store, so it must not be overwritten. */
	#assertAsPlanned({path: file, before, after}: Change): void {
		const now = savePath(file, this.#blobs);
		if (now.kind !== 'none' && !isSame(now, before) && !isSame(now, after))
			throw new Error(`${fromRawPath(file)} changed just now.`);
	}

	/** `make` may return false, which leaves the file as it is. */
	#replace(file: RawPath, make: (temporary: fs.PathLike) => unknown): boolean {
		const waiting = childPath(path.dirname(file), temporaryName(this.#step));
		const temporary = fsPath(waiting);
		try {
			const isMade = make(temporary) !== false;
			if (isMade) fs.renameSync(temporary, fsPath(file));
			return isMade;
		} finally {
			if (rawStats(waiting)) fs.unlinkSync(temporary);
		}
	}
}

/** Carries out a plan. Wherever it is stopped, each file is as it was or as planned. */
export function restore({changes, moves}: Plan, project: RawPath, blobs: Blobs, step: string): void {
	const restorer = new Restorer(blobs, step, changes);
	try {
		for (const {from, entry} of moves) restorer.move(from, waitingPlace(project, entry));
		for (const change of changes.toReversed()) restorer.remove(change);
		for (const change of changes) if (change.after.kind === 'folder') restorer.write(change);
		for (const {to, entry} of moves) restorer.move(waitingPlace(project, entry), to);
		for (const change of changes) if (change.after.kind !== 'folder') restorer.write(change);
		for (const {path: file, after} of changes) if (after.kind === 'file') restorer.relink(file, after);
	} finally {
		restorer.blanks.clear();
		restorer.modes.giveBack();
	}
}
