/** Runs jobs one at a time, in the order they came. */
export class Queue {
	readonly #jobs = new Set<AbortController>();
	#last: Promise<unknown> = Promise.resolve();

	/** The job that is running, and those that wait. */
	get length(): number {
		return this.#jobs.size;
	}

	/** A job that is called off while it waits never starts. Its own signal never fires once it is over. */
	run<T>(caller: AbortSignal, job: (signal: AbortSignal) => Promise<T>): Promise<T> {
		const own = new AbortController();
		const callOff = () => own.abort();
		caller.addEventListener('abort', callOff);
		this.#jobs.add(own);
		const result = this.#last.then(async () => {
			try {
				for (const signal of [caller, own.signal]) signal.throwIfAborted();
				return await job(own.signal);
			} finally {
				caller.removeEventListener('abort', callOff);
				this.#jobs.delete(own);
			}
		});
		this.#last = result.then(
			() => {},
			() => {},
		);
		return result;
	}

	/** Calls off every job so far, and waits for the running one to end. */
	async stop(): Promise<void> {
		for (const job of this.#jobs) job.abort();
		await this.#last;
	}
}

export const isAbortError = (error: unknown) => error instanceof Error && error.name === 'AbortError';

/**
 * Gives `work` a signal that also fires at the time-out, and stops waiting when it does, even for a tool that
 * ignores its signal. A tool whose time-out is `Infinity` keeps its own time, and is trusted to wind up.
 */
export async function withDeadline<T>(
	seconds: number,
	outer: AbortSignal,
	work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
	if (seconds === Number.POSITIVE_INFINITY) return work(outer);
	const controller = new AbortController();
	const interrupt = () => controller.abort(outer.reason);
	const timer = setTimeout(
		() => controller.abort(new Error(`Timed out after ${seconds} s.`)),
		Math.min(seconds * 1000, 2 ** 31 - 1),
	);
	outer.addEventListener('abort', interrupt);
	try {
		return await new Promise((resolve, reject) => {
			controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
			work(controller.signal).then(resolve, reject);
		});
	} finally {
		clearTimeout(timer);
		outer.removeEventListener('abort', interrupt);
	}
}
