import {AsyncLocalStorage} from 'node:async_hooks';
import path from 'node:path';
import type {Act} from '../permissions/decide.ts';

/** The files a call touches. A folder stands for all that it holds. */
export type Lock = {path: string; changes: boolean};

/** What does not name its files may use any, outside the project too. */
const everything = (changes: boolean): Lock[] => [{path: path.resolve('/'), changes}];

/** With `trustsTools`, tools that declare nothing are a program's own, and run side by side as it expects. */
export function locksFor(acts: Act[], trustsTools: boolean): Lock[] {
	return acts.flatMap(act => {
		switch (act.kind) {
			case 'read':
			case 'write':
				return [act.location.entry, act.location.real].map(file => ({path: file, changes: act.kind === 'write'}));
			case 'delete':
				return {path: act.location.entry, changes: true};
			case 'run':
				return everything(true);
			case 'opaque':
				return everything(!trustsTools);
			// A server may well be serving the project's files.
			case 'network':
			case 'inspect':
				return everything(false);
			default:
				return [];
		}
	});
}

type Job = Promise<unknown>;
type Users = {changing: Set<Job>; reading: Set<Job>};
/** The unfinished jobs that lock one path itself, and those that lock it or anything under it. */
type Place = {at: Users; within: Users};

const nobody = (): Users => ({changing: new Set(), reading: new Set()});

/** Runs work at once, unless it collides with earlier work, which it then waits for. */
export class Schedule {
	readonly #places = new Map<string, Place>();
	/** For the work that a job asks for itself, which must not wait for that job. */
	readonly #inner = new AsyncLocalStorage<Schedule>();
	#unfinished = 0;

	/** Following a job's own work slows every promise down, so it is done only where `mayNest`. */
	run<T>(locks: Lock[], work: () => Promise<T>, mayNest = false): Promise<T> {
		const followed = mayNest ? () => this.#inner.run(new Schedule(), work) : work;
		return (this.#inner.getStore() ?? this).#enqueue(locks, followed);
	}

	#enqueue<T>(locks: Lock[], work: () => Promise<T>): Promise<T> {
		if (locks.length === 0) return work();
		const placed = locks.map(({path: file, changes}) => {
			// Some file systems ignore letter case.
			const places = this.#placesFrom(file.toLowerCase());
			return {changes, places, own: places[0] as Place};
		});
		const earlier = placed.flatMap(({changes, places, own}) =>
			[own.within, ...places.map(place => place.at)].flatMap(({changing, reading}) => [
				...changing,
				...(changes ? reading : []),
			]),
		);
		const job = Promise.allSettled(earlier).then(work);
		const joined = placed.flatMap(({changes, places, own}) => {
			// Whatever collides with those jobs now waits for this one, which waits for them.
			if (changes) Object.assign(own, {at: nobody(), within: nobody()});
			return [own.at, ...places.map(place => place.within)].map(users =>
				users[changes ? 'changing' : 'reading'].add(job),
			);
		});
		this.#unfinished++;
		return job.finally(() => {
			for (const jobs of joined) jobs.delete(job);
			if (--this.#unfinished === 0) this.#places.clear();
		});
	}

	/** A path's place, then that of each folder above it. */
	#placesFrom(file: string): Place[] {
		const place = this.#places.get(file) ?? {at: nobody(), within: nobody()};
		this.#places.set(file, place);
		const folder = path.dirname(file);
		return folder === file ? [place] : [place, ...this.#placesFrom(folder)];
	}
}
