import {spawnSync} from 'node:child_process';

export function isRunning(pid) {
	const state = spawnSync('ps', ['-o', 'stat=', '-p', String(pid).trim()], {encoding: 'utf8'}).stdout.trim();
	return state !== '' && !state.startsWith('Z');
}

export const patience = {timeout: 10_000};
