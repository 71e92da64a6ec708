import {lstatSync, readdirSync} from 'node:fs';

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
