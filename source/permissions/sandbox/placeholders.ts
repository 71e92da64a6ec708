import {existsSync, mkdirSync, readdirSync, rmdirSync} from 'node:fs';
import path from 'node:path';
import {codeOf, unlessMissing} from '../../protocol/errors.ts';
import {newId} from '../../protocol/messages.ts';
import {clearAtExit} from '../../workspace/exitCleanup.ts';
import {isPlaceholder, leaseName, sticky} from '../../workspace/placeholder.ts';
import {signalProcess} from '../../workspace/session.ts';

function removeIfEmpty(folder: string): void {
	try {
		rmdirSync(folder);
	} catch {
		// Another command holds it, or the user has put something there.
	}
}

function removeStaleLeases(folder: string): void {
	for (const name of unlessMissing(() => readdirSync(folder)) ?? []) {
		const owner = leaseName.exec(name)?.[1];
		if (owner && !signalProcess(Number(owner), 0)) removeIfEmpty(path.join(folder, name));
	}
}

/** Gives `false` if the name is taken. Not recursive, which would report a read-only disk as a missing folder. */
function makePlaceholder(folder: string): boolean {
	try {
		mkdirSync(folder, sticky | 0o755);
		return true;
	} catch (error) {
		if (codeOf(error) !== 'EEXIST') throw error;
		return false;
	}
}

function takeLease(folder: string, lease: string): boolean {
	for (;;) {
		try {
			if (!makePlaceholder(folder) && !isPlaceholder(folder)) return false;
			mkdirSync(lease);
			return true;
		} catch (error) {
			// The project is one that a command could not write in either.
			if (['EACCES', 'EROFS'].includes(codeOf(error) ?? '')) return false;
			// Otherwise try again only if the last holder removed it just now.
			if (codeOf(error) !== 'ENOENT' || !existsSync(path.dirname(folder))) throw error;
		}
	}
}

/**
 * Only what exists can be mounted over, so an absent path is held by an empty folder, which git does not see.
 * Removing it would undo the mount in every sandbox, so each holder keeps a lease, another empty folder, inside it,
 * and `rmdir` succeeds only for the last. Gives the function that lets go, or `undefined` if the path is really in use.
 */
export function holdAbsentPath(folder: string): (() => void) | undefined {
	const lease = path.join(folder, `.inkling-sandbox-${process.pid}-${newId()}`);
	if (!takeLease(folder, lease)) return undefined;
	const forget = clearAtExit({emptyFolders: [lease, folder]});
	return () => {
		removeIfEmpty(lease);
		removeStaleLeases(folder);
		removeIfEmpty(folder);
		forget();
	};
}
