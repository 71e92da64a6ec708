import {closeSync, lstatSync, openSync, rmSync} from 'node:fs';
import path from 'node:path';
import {codeOf} from '../base/errors.ts';

/** Named like a temporary file, so that what clears those after a crash clears this too. */
const lockName = '.inkling-writelock.tmp';
/** A lock is held for an instant, so one that stays this long was left by a killed process. */
const abandonedAfterMs = 3000;

const sleep = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Returns false where no file can be made. The work then meets that failure itself, if it matters. */
function acquire(lock: string): boolean {
	let holder = {id: '', since: 0};
	for (;;) {
		try {
			closeSync(openSync(lock, 'wx', 0o600));
			return true;
		} catch (error) {
			if (codeOf(error) !== 'EEXIST') return false;
		}
		const stats = lstatSync(lock, {throwIfNoEntry: false});
		const id = `${stats?.ino} ${stats?.ctimeMs}`;
		// By our own clock, since a network disk has another.
		if (id !== holder.id) holder = {id, since: performance.now()};
		if (performance.now() - holder.since > abandonedAfterMs) rmSync(lock, {force: true});
		else sleep(1);
	}
}

/** Runs brief work while no other Inkling runs any in the same folder. It does not nest. */
export function withFolderLock<T>(folder: string, work: () => T): T {
	const lock = path.join(folder, lockName);
	const isHeld = acquire(lock);
	try {
		return work();
	} finally {
		if (isHeld) rmSync(lock, {force: true});
	}
}
