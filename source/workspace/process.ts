import {clip, tail} from '../protocol/text.ts';

export type Program = {file: string; args: string[]};

export type ProcessOptions = {
	cwd: string;
	env: Record<string, string | undefined>;
	/** Without it, stdin is closed. */
	input?: string;
	signal?: AbortSignal;
	timeoutSeconds?: number;
	onOutput(text: string, stream: 'stdout' | 'stderr'): void;
};

/** `exitCode` is `null` when the process was stopped. */
export type ProcessEnd = {exitCode: number | null; timedOut: boolean};

/** Keeps the start and the end of any amount of output, in bounded memory. */
export class OutputBuffer {
	readonly #limit: number;
	#start = '';
	#end = '';
	#dropped = 0;

	constructor(limit: number) {
		this.#limit = limit;
	}

	add(text: string): void {
		if (this.#start.length < this.#limit) this.#start += text;
		else this.#end += text;
		if (this.#end.length < 4 * this.#limit) return;
		const kept = tail(this.#end, this.#limit);
		this.#dropped += this.#end.length - kept.length;
		this.#end = kept;
	}

	toString(): string {
		return clip(this.#start + this.#end, this.#limit, this.#dropped);
	}
}

const drainMs = 50;
const groups = new Set<number>();

function killGroup(pid: number): void {
	groups.delete(pid);
	try {
		process.kill(-pid, 'SIGKILL');
	} catch {
		// It has already gone.
	}
}

process.on('exit', () => groups.forEach(killGroup));

/** Runs a program in a process group of its own, with no terminal, and ends that group when the program exits. */
export function runProcess({file, args}: Program, options: ProcessOptions): Promise<ProcessEnd> {
	const {cwd, env, input, signal, timeoutSeconds, onOutput} = options;
	return new Promise((resolve, reject) => {
		signal?.throwIfAborted();
		const {spawn} = process.getBuiltinModule('node:child_process');
		const child = spawn(file, args, {
			cwd,
			env,
			detached: true,
			stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
		});
		child.on('error', error => reject(new Error(`Cannot run ${file}: ${error.message}`)));
		const {pid} = child;
		if (pid === undefined) return;
		groups.add(pid);
		let timedOut = false;
		const stop = () => killGroup(pid);
		const timer =
			timeoutSeconds &&
			setTimeout(() => {
				timedOut = true;
				stop();
			}, timeoutSeconds * 1000);
		signal?.addEventListener('abort', stop);
		child.stdin?.on('error', () => {}).end(input);
		for (const stream of ['stdout', 'stderr'] as const)
			child[stream]?.setEncoding('utf8').on('data', text => onOutput(text, stream));
		child.on('exit', () => {
			clearTimeout(timer);
			signal?.removeEventListener('abort', stop);
			stop();
			// A child that left the group may hold the pipes open for ever.
			const giveUp = setTimeout(() => [child.stdout, child.stderr].map(stream => stream?.destroy()), drainMs);
			child.on('close', exitCode => {
				clearTimeout(giveUp);
				resolve({exitCode, timedOut});
			});
		});
	});
}
