import {existsSync} from 'node:fs';
import {mkdir, rename, rm} from 'node:fs/promises';
import {homedir} from 'node:os';
import {dirname, join, resolve} from 'node:path';

export function cachePath(...parts: string[]): string {
	const base = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
	return resolve(base, 'inkling-bench', ...parts);
}

/** Builds a file unless it exists. The late rename keeps an interrupted step from looking finished. */
export async function buildOnce(path: string, build: (partialPath: string) => Promise<void>): Promise<string> {
	if (existsSync(path)) return path;
	await mkdir(dirname(path), {recursive: true});
	const partialPath = `${path}.partial`;
	try {
		await build(partialPath);
		await rename(partialPath, path);
	} finally {
		await rm(partialPath, {force: true});
	}
	return path;
}
