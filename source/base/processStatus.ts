import {readFileSync} from 'node:fs';
import {unlessFailing} from './errors.ts';

export type ProcessStatus = {id: number; isDead: boolean; parent: number; session: number; started?: string};

/** What Linux says of a process. `undefined` once it has gone, and on other systems. */
export function readProcessStatus(id: number): ProcessStatus | undefined {
	const stat = unlessFailing(() => readFileSync(`/proc/${id}/stat`, 'latin1'));
	if (stat === undefined) return undefined;
	const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 20);
	return {id, isDead: fields[0] === 'Z', parent: Number(fields[1]), session: Number(fields[3]), started: fields[19]};
}
