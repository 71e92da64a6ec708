import {isWithin} from '../protocol/paths.ts';

/** The files a call touches. A folder stands for all that it holds. */
export type Claim = {path: string; changes: boolean};

const collide = (one: Claim, other: Claim) =>
	(one.changes || other.changes) && (isWithin(one.path, other.path) || isWithin(other.path, one.path));

/** Runs work at once, unless it collides with earlier work, which it then waits for. */
export class Schedule {
	readonly #running = new Set<{claims: Claim[]; done: Promise<unknown>}>();

	run<T>(claims: Claim[], work: () => Promise<T>): Promise<T> {
		if (claims.length === 0) return work();
		const earlier = [...this.#running].filter(job =>
			job.claims.some(held => claims.some(claim => collide(held, claim))),
		);
		const done = Promise.allSettled(earlier.map(job => job.done)).then(work);
		const job = {claims, done};
		this.#running.add(job);
		return done.finally(() => this.#running.delete(job));
	}
}
