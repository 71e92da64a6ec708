import {setImmediate} from 'node:timers/promises';
import fc from 'fast-check';
import {expect, test} from 'vitest';
import {isWithin} from '../../source/base/paths.ts';
import {Schedule} from '../../source/toolkit/schedule.ts';

const claim = fc.record({path: fc.constantFrom('/', '/a', '/ab', '/a/b', '/a/c', '/a/b/c'), changes: fc.boolean()});
const collide = (one, other) =>
	(one.changes || other.changes) && (isWithin(one.path, other.path) || isWithin(other.path, one.path));

test('work starts exactly when no earlier work that it collides with is unfinished', async () => {
	// A step adds a job with these claims, or ends the nth of those that are running.
	const steps = fc.array(fc.oneof(fc.array(claim, {maxLength: 2}), fc.nat()), {maxLength: 30, size: 'max'});
	const property = fc.asyncProperty(steps, async steps => {
		const schedule = new Schedule();
		let jobs = [];
		for (const step of steps) {
			if (Array.isArray(step)) {
				const job = {claims: step};
				jobs.push(job);
				void schedule.run(step, () => new Promise(end => Object.assign(job, {end})));
			} else {
				const running = jobs.filter(job => job.end);
				const ended = running[step % running.length];
				ended?.end();
				jobs = jobs.filter(job => job !== ended);
			}
			await setImmediate();
			const isFree = ({claims}, index) =>
				!jobs.slice(0, index).some(earlier => earlier.claims.some(held => claims.some(own => collide(held, own))));
			expect(jobs.map(job => !!job.end)).toEqual(jobs.map(isFree));
		}
	});
	await fc.assert(property, {seed: 8, numRuns: 300});
});
