import {chownSync} from 'node:fs';
import path from 'node:path';
import fs from 'fs-extra';
import {codeOf, unlessMissing, whyUnwritten} from '../base/errors.ts';
import {newId} from '../base/messages.ts';

function overwrite(file: string, bytes: Buffer): void {
	fs.writeFileSync(file, bytes, {flag: 'r+', flush: true});
	fs.truncateSync(file, bytes.length);
}

/** How a system declines to change an owner: not this user's to give, unknown in a container, or not on this disk. */
const ownerRefusals = ['EPERM', 'EINVAL', 'ENOSYS'];

/** By Node's own `chown`, since that of fs-extra hides a refusal. */
function setOwner(file: string, uid: number, gid: number): void {
	const stats = fs.statSync(file);
	if (stats.uid !== uid || stats.gid !== gid) chownSync(file, uid, gid);
}

/** The write-file-atomic package is no use here: it renames a short write, as on a full disk, into place. */
function replace(file: string, bytes: Buffer, like?: fs.Stats | {mode: number}): void {
	const temporary = path.join(path.dirname(file), `.inkling-${newId()}.tmp`);
	try {
		fs.writeFileSync(temporary, bytes, {flag: 'wx', flush: true, mode: like?.mode});
		if (like && 'uid' in like) setOwner(temporary, like.uid, like.gid);
		if (like) fs.chmodSync(temporary, like.mode);
		fs.renameSync(temporary, file);
	} catch (error) {
		fs.rmSync(temporary, {force: true});
		throw error;
	}
}

/** Adds the folders that it makes to `made`, innermost first. */
function makeFolder(folder: string, made: string[]): void {
	const stats = unlessMissing(() => fs.statSync(folder));
	if (stats?.isDirectory()) return;
	if (stats) throw new Error(`Cannot make the folder ${folder}: a file is in its way.`);
	makeFolder(path.dirname(folder), made);
	fs.mkdirSync(folder);
	made.unshift(folder);
}

function write(file: string, bytes: Buffer): void {
	const stats = unlessMissing(() => fs.statSync(file));
	try {
		if (!stats || stats.nlink === 1) {
			replace(file, bytes, stats);
			return;
		}
	} catch (error) {
		if (!stats || !ownerRefusals.includes(codeOf(error) ?? '')) throw error;
	}
	// A new file would lose this one's other hard links, or an owner that we may not give it.
	const original = fs.readFileSync(file);
	try {
		overwrite(file, bytes);
	} catch (error) {
		overwrite(file, original);
		throw error;
	}
}

/** Writes all of `bytes` or nothing, keeping the file's mode, owner and links. */
export function saveFile(file: string, bytes: Buffer): void {
	const made: string[] = [];
	try {
		makeFolder(path.dirname(file), made);
		write(file, bytes);
	} catch (error) {
		for (const folder of made) fs.rmdirSync(folder);
		throw codeOf(error) ? new Error(`The file was not saved: ${whyUnwritten(error)}.`) : error;
	}
}

/** Writes all of `text` or nothing, for this user alone. What it throws is a clause. */
export function savePrivately(file: string, text: string): void {
	try {
		fs.ensureDirSync(path.dirname(file), 0o700);
		replace(file, Buffer.from(text), {mode: 0o600});
	} catch (error) {
		throw new Error(whyUnwritten(error));
	}
}
