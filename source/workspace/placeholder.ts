import {lstatSync, readdirSync} from 'node:fs';
import path from 'node:path';
import {unlessMissing} from '../protocol/errors.ts';

/** Each sandboxed command that holds a placeholder keeps an empty folder in it, named after its process. */
export const leaseName = /^\.inkling-sandbox-(\d+)-\w+$/;

/** Tells a placeholder from an empty folder of the user's. */
export const sticky = 0o1000;

/** Whether a folder only stands where the sandbox keeps a command from making `.git` or the like. */
export function isPlaceholder(folder: string): boolean {
	const stats = lstatSync(folder);
	if (!stats.isDirectory()) return false;
	const names = readdirSync(folder);
	return names.length > 0 ? names.every(name => leaseName.test(name)) : (stats.mode & sticky) !== 0;
}

/** Whether a folder is the top of a git repository, or of one of its worktrees. */
export const hasGit = (folder: string): boolean =>
	unlessMissing(() => isPlaceholder(path.join(folder, '.git'))) === false;
