import {readdirSync, readFileSync} from 'node:fs';
import {setTimeout as sleep} from 'node:timers/promises';
import {unlessFailing} from '../protocol/errors.ts';

const pollMs = 10;
const graceMs = 1000;

/** Sends a signal, and says whether anything was there to get it. */
export function signalProcess(id: number, signal: NodeJS.Signals | 0): boolean {
	try {
		return process.kill(id, signal);
	} catch {
		return false;
	}
}

/** What Linux says of a process. `undefined` once it has gone, and on other systems. */
export function statusOf(id: number) {
	const stat = unlessFailing(() => readFileSync(`/proc/${id}/stat`, 'latin1'));
	const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ', 20);
	return (
		fields && {
			id,
			isDead: fields[0] === 'Z',
			parent: Number(fields[1]),
			session: Number(fields[3]),
			started: fields[19],
		}
	);
}

function livingProcesses(): Array<{id: number; parent: number; session: number}> {
	return readdirSync('/proc').flatMap(name => {
		const status = /^\d+$/.test(name) && statusOf(Number(name));
		return status && !status.isDead ? status : [];
	});
}

/** The processes that one command started. A process group is too narrow: `timeout` and job control leave it. */
export class Session {
	readonly #leader: number;
	readonly #sessions: Set<number>;

	constructor(leader: number) {
		this.#leader = leader;
		this.#sessions = new Set([leader]);
	}

	/** Whether everything ends by itself within `ms`. */
	async endsWithin(ms: number): Promise<boolean> {
		const deadline = Date.now() + ms;
		while (this.#members().length > 0) {
			if (Date.now() >= deadline) return false;
			await sleep(pollMs);
		}
		return true;
	}

	/** Asks first, so that programs can remove their lock files. */
	async end(): Promise<void> {
		for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
			for (const id of this.#members()) signalProcess(id, signal);
			if (await this.endsWithin(graceMs)) return;
		}
		signalProcess(-this.#leader, 'SIGKILL');
	}

	#members(): number[] {
		if (process.platform !== 'linux') return signalProcess(-this.#leader, 0) ? [-this.#leader] : [];
		const living = livingProcesses();
		for (;;) {
			const members = new Set(living.filter(each => this.#sessions.has(each.session)).map(each => each.id));
			const detached = living.filter(
				each => members.has(each.parent) && each.session === each.id && !members.has(each.id),
			);
			if (detached.length === 0) return [...members];
			for (const {session} of detached) this.#sessions.add(session);
		}
	}
}
