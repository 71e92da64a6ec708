import {setTimeout as sleep} from 'node:timers/promises';
import {messageOf} from '../base/errors.ts';
import {copyLimit, OutputBuffer} from './output.ts';
import type {ProcessEnd} from './process.ts';

const maxRunning = 16;
const pollMs = 100;

type JobSpec = {
	command: string;
	confined: boolean;
	run(signal: AbortSignal, onOutput: (text: string) => void): Promise<ProcessEnd>;
};

/** A command that runs on between calls and turns, until it ends, is stopped, or its assistant closes. */
export class Job {
	readonly id: number;
	readonly command: string;
	readonly confined: boolean;
	end?: ProcessEnd;
	readonly #stopper = new AbortController();
	readonly #finished: Promise<void>;
	#unread = new OutputBuffer(copyLimit);

	constructor(id: number, {command, confined, run}: JobSpec) {
		this.id = id;
		this.command = command;
		this.confined = confined;
		this.#finished = run(this.#stopper.signal, text => this.#unread.add(text))
			.catch(error => {
				this.#unread.add(messageOf(error));
				return {exitCode: null, timedOut: false, leftovers: false};
			})
			.then(end => {
				this.end = end;
			});
	}

	get wasStopped(): boolean {
		return this.#stopper.signal.aborted;
	}

	async stop(): Promise<void> {
		this.#stopper.abort();
		await this.#finished;
	}

	/** Returns soon after there is new output, or the command ends, and at the latest after `ms`. */
	async waitForNews(ms: number, signal: AbortSignal): Promise<void> {
		const deadline = Date.now() + ms;
		while (!this.end && this.#unread.length === 0 && !signal.aborted && Date.now() < deadline) await sleep(pollMs);
		// The rest of a burst, or the exit after it, saves the model another call.
		if (!this.end && !signal.aborted) await Promise.race([this.#finished, sleep(3 * pollMs)]);
	}

	/** The output since this was last called. */
	takeOutput(): OutputBuffer {
		const output = this.#unread;
		this.#unread = new OutputBuffer(copyLimit);
		return output;
	}
}

/** A conversation's background commands. An id is a place in the list, counted from 1. */
export class Jobs {
	readonly #all: Job[] = [];

	get running(): Job[] {
		return this.#all.filter(job => !job.end);
	}

	get(id: number): Job | undefined {
		return this.#all[id - 1];
	}

	start(spec: JobSpec): Job {
		if (this.running.length >= maxRunning)
			throw new Error(`${maxRunning} background commands are running. Stop one with check_command first.`);
		const job = new Job(this.#all.length + 1, spec);
		this.#all.push(job);
		return job;
	}

	async stopAll(): Promise<void> {
		await Promise.all(this.#all.splice(0).map(job => job.stop()));
	}
}
