/** Runs jobs one at a time, in the order they came. */
export class Line {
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

export const isCalledOff = (error: unknown) => error instanceof Error && error.name === 'AbortError';
