import fs, {type PathLike, type Stats} from 'node:fs';
import path from 'node:path';
import {ensureDirSync} from 'fs-extra/esm';
import {codeOf, unlessFailing, unlessMissing, whyUnwritten} from '../base/errors.ts';
import {newId} from '../base/messages.ts';
import {withFolderLock} from './lock.ts';

/** Somebody else wrote, made or removed the file first. It is as they left it. */
export class SaveConflict extends Error {
	constructor(label: string) {
		super(`${label} was changed by someone else just now, so it was left alone. Read it again, then make your change.`);
	}
}

/** `replaces` is what the file must still hold, or `undefined` if it must not exist. */
type Save = {file: string; label: string; bytes: Buffer; replaces: Buffer | undefined};

function withTemporary<T>(beside: string, work: (temporary: string) => T): T {
	const temporary = path.join(path.dirname(beside), `.inkling-${newId()}.tmp`);
	try {
		return work(temporary);
	} finally {
		fs.rmSync(temporary, {force: true});
	}
}

function overwrite(file: string, bytes: Buffer): void {
	const descriptor = fs.openSync(file, 'r+');
	try {
		fs.writeFileSync(descriptor, bytes);
		fs.ftruncateSync(descriptor, bytes.length);
		fs.fsyncSync(descriptor);
	} finally {
		fs.closeSync(descriptor);
	}
}

/** Not the user's `PATH`, which may lead into the project. */
const systemPath = '/usr/bin:/bin:/run/current-system/sw/bin';
const copyFlags = process.platform === 'darwin' ? ['-p'] : ['--attributes-only', '--preserve=mode,xattr'];

/**
 * Gives `to` the ACL and extended attributes of `from`, by the system's `cp`, since Node can neither read nor set them.
 * If `to` is a folder, it gets a file of the same name for each of `from`.
 * It may change the content and mode of `to`. After `false`, only writing `from` in place is sure to keep them.
 */
export function copyAttributes(from: PathLike[], to: PathLike): boolean {
	const files = [...from, to].map(String);
	// An argument cannot hold a name that is not UTF-8.
	if (files.some(file => file.includes('\ufffd'))) return false;
	const {spawnSync} = process.getBuiltinModule('node:child_process');
	return spawnSync('cp', [...copyFlags, '--', ...files], {env: {PATH: systemPath}, stdio: 'ignore'}).status === 0;
}

/** How a system declines to change an owner: not this user's to give, unknown in a container, or not on this disk. */
const ownerRefusals = ['EPERM', 'EINVAL', 'ENOSYS'];

function copyOwner({uid, gid}: Stats, to: string): boolean {
	const stats = fs.statSync(to);
	try {
		if (stats.uid !== uid || stats.gid !== gid) fs.chownSync(to, uid, gid);
		return true;
	} catch (error) {
		if (ownerRefusals.includes(codeOf(error) ?? '')) return false;
		throw error;
	}
}

const chunkSize = 64 * 1024;

function holds(file: string, bytes: Buffer): boolean {
	const descriptor = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
	try {
		const chunk = Buffer.allocUnsafe(chunkSize);
		for (let offset = 0; ; ) {
			const size = fs.readSync(descriptor, chunk);
			if (size === 0) return offset === bytes.length;
			if (!chunk.subarray(0, size).equals(bytes.subarray(offset, offset + size))) return false;
			offset += size;
		}
	} finally {
		fs.closeSync(descriptor);
	}
}

function isUntouched(file: string, earlier: Stats): boolean {
	const now = fs.lstatSync(file, {throwIfNoEntry: false});
	return (['ino', 'size', 'mtimeMs', 'mode', 'uid', 'gid'] as const).every(field => now?.[field] === earlier[field]);
}

/** Times are too coarse to go by alone. They come last, to catch a save that was made during the comparison. */
function assertUnchanged({file, label, replaces}: Save, stats: Stats): void {
	if (!replaces || !unlessMissing(() => holds(file, replaces)) || !isUntouched(file, stats))
		throw new SaveConflict(label);
}

/** Returns false if that name is taken, or the disk has no hard links. */
function link(file: string, name: string): boolean {
	try {
		fs.linkSync(file, name);
		return true;
	} catch {
		return false;
	}
}

function create({file, label, bytes}: Save): void {
	withTemporary(file, temporary => {
		fs.writeFileSync(temporary, bytes, {flag: 'wx', flush: true});
		// Unlike a rename, a link never takes another file's place.
		if (link(temporary, file)) return;
		withFolderLock(path.dirname(file), () => {
			if (fs.lstatSync(file, {throwIfNoEntry: false})) throw new SaveConflict(label);
			fs.renameSync(temporary, file);
		});
	});
}

/** Editors take no lock, so the old file keeps a name until it is known that nobody wrote to it at the last moment. */
function swapIn(temporary: string, save: Save, stats: Stats): void {
	const {file, label} = save;
	withTemporary(file, old => {
		const isKept = link(file, old);
		assertUnchanged(save, stats);
		fs.renameSync(temporary, file);
		if (!isKept || isUntouched(old, stats)) return;
		fs.renameSync(old, file);
		throw new SaveConflict(label);
	});
}

/** Returns false, with nothing changed, if a new file cannot be given the old one's owner and attributes. */
function replace(save: Save, stats: Stats): boolean {
	const {file, bytes} = save;
	return withTemporary(file, temporary => {
		fs.writeFileSync(temporary, '', {flag: 'wx', mode: 0o600});
		if (!copyOwner(stats, temporary) || !copyAttributes([file], temporary)) return false;
		overwrite(temporary, bytes);
		// Writing clears the set-id bits.
		fs.chmodSync(temporary, stats.mode);
		withFolderLock(path.dirname(file), () => swapIn(temporary, save, stats));
		return true;
	});
}

function writeInPlace(save: Save, stats: Stats, original: Buffer): void {
	withFolderLock(path.dirname(save.file), () => {
		assertUnchanged(save, stats);
		try {
			overwrite(save.file, save.bytes);
		} catch (error) {
			overwrite(save.file, original);
			throw error;
		}
	});
}

function write(save: Save): void {
	if (!save.replaces) {
		create(save);
		return;
	}
	const stats = unlessMissing(() => fs.statSync(save.file));
	if (!stats) throw new SaveConflict(save.label);
	// A new file would not have this one's other hard links.
	if (stats.nlink > 1 || !replace(save, stats)) writeInPlace(save, stats, save.replaces);
}

/** Adds the folders that it makes to `made`, innermost first. */
function makeFolder(folder: string, made: string[]): void {
	const stats = unlessMissing(() => fs.statSync(folder));
	if (stats?.isDirectory()) return;
	if (stats) throw new Error(`Cannot make the folder ${folder}: a file is in its way.`);
	makeFolder(path.dirname(folder), made);
	try {
		fs.mkdirSync(folder);
		made.unshift(folder);
	} catch (error) {
		if (codeOf(error) !== 'EEXIST') throw error;
	}
}

/** Writes all of `bytes` or nothing, keeping the file's mode, owner, attributes and links. */
export function saveFile(save: Save): void {
	const made: string[] = [];
	try {
		makeFolder(path.dirname(save.file), made);
		write(save);
	} catch (error) {
		for (const folder of made) unlessFailing(() => fs.rmdirSync(folder));
		throw codeOf(error) ? new Error(`The file was not saved: ${whyUnwritten(error)}.`) : error;
	}
}

/**
 * Writes all of `content` or nothing, for this user alone. What it throws is a clause. The write-file-atomic package is
 * no use here: it renames a short write, as on a full disk, into place.
 */
export function savePrivately(file: string, content: string | Buffer): void {
	try {
		ensureDirSync(path.dirname(file), 0o700);
		withTemporary(file, temporary => {
			fs.writeFileSync(temporary, content, {flag: 'wx', flush: true, mode: 0o600});
			fs.renameSync(temporary, file);
		});
	} catch (error) {
		throw new Error(whyUnwritten(error));
	}
}
