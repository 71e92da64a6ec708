import {spawnSync} from 'node:child_process';
import {readdirSync, readlinkSync} from 'node:fs';
import {unlessFailing} from '../../source/base/errors.ts';

export function isRunning(pid) {
	const state = spawnSync('ps', ['-o', 'stat=', '-p', String(pid).trim()], {encoding: 'utf8'}).stdout.trim();
	return state !== '' && !state.startsWith('Z');
}

/** The ids of the processes whose working folder is `folder`. */
export function processesIn(folder) {
	if (process.platform !== 'linux')
		return spawnSync('lsof', ['-t', '-a', '-d', 'cwd', folder], {encoding: 'utf8'}).stdout.match(/\d+/g) ?? [];
	return readdirSync('/proc').filter(id => unlessFailing(() => readlinkSync(`/proc/${id}/cwd`)) === folder);
}

export const patience = {timeout: 10_000};
