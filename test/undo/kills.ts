import {expect} from 'vitest';
import {patience, processesIn} from '../commands/processes.ts';

/**
 * An environment in which Inkling dies as it is about to change the disk at a path holding `mark`, after `spared` such
 * changes. With no mark, the changes are those to the project and each sync of a journal, which come in a fixed order.
 */
export function killedAtChange({write, at, project}, {mark, spared = 0}) {
	write(
		'../kill.cjs',
		`const fs = require('node:fs');
		let spared = ${spared};
		process.env.INKLING_PID = process.pid;
		for (const name of ['fdatasync', 'truncate', 'chmod', 'rename', 'mkdir', 'rmdir', 'link', 'symlink', 'unlink']) {
			const original = fs[name + 'Sync'];
			fs[name + 'Sync'] = (target, ...rest) => {
				const counts = String(target).includes(${JSON.stringify(mark ?? project)}) || (${!mark} && name === 'fdatasync');
				if (counts && spared-- === 0) process.kill(process.pid, 'SIGKILL');
				return original(target, ...rest);
			};
		}`,
	);
	return {NODE_OPTIONS: `--require ${at('../kill.cjs')}`};
}

/** In that environment, a command that kills Inkling and goes no further. */
export const killInkling = 'kill -9 $INKLING_PID; exit';

/** A command outlives a killed Inkling for a moment. */
export const commandsEnded = project => expect.poll(() => processesIn(project), patience).toEqual([]);
