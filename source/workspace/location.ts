import {lstatSync, readlinkSync, realpathSync} from 'node:fs';
import path from 'node:path';
import {unlessMissing} from '../protocol/errors.ts';
import {isWithin, withSlashes} from '../protocol/paths.ts';

export type Location = {
	/** Absolute, as named, with no link followed. */
	named: string;
	/** The folder entry itself: links in its parents are followed, its own is not. */
	entry: string;
	/** Where reading or writing would land. */
	real: string;
	/** For messages: relative when inside the project. */
	label: string;
};

/** Like `realpath`, but the path, or what a link in it points to, need not exist yet. */
export function realLocation(file: string): string {
	const existing = unlessMissing(() => realpathSync.native(file));
	if (existing) return existing;
	if (path.dirname(file) === file) return file;
	const parent = realLocation(path.dirname(file));
	const entry = path.join(parent, path.basename(file));
	if (!unlessMissing(() => lstatSync(entry))?.isSymbolicLink()) return entry;
	const target = readlinkSync(entry);
	// Not `path.resolve`, which would fold `link/..` without following the link.
	return realLocation(path.isAbsolute(target) ? target : parent + path.sep + target);
}

export function labelOf(project: string, file: string): string {
	return isWithin(project, file) ? withSlashes(path.relative(project, file)) || '.' : file;
}

export function locate(project: string, home: string, file: string): Location {
	if (file.includes('\0')) throw new Error('A path cannot hold a NUL character.');
	const named = path.resolve(project, /^~(\/|$)/.test(file) ? home + file.slice(1) : file);
	const entry = path.join(realLocation(path.dirname(named)), path.basename(named));
	return {named, entry, real: realLocation(entry), label: labelOf(project, named)};
}
