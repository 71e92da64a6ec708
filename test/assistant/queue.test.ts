import {expect, test} from 'vitest';
import {Queue} from '../../source/base/async.ts';

function gate() {
	let open;
	const opened = new Promise(resolve => {
		open = resolve;
	});
	return {opened, open};
}

test('jobs start in order, no more at once than allowed, and a failure holds nobody up', async () => {
	const [queue, first, started] = [new Queue(2), gate(), []];
	const job = (name, work) => queue.run(() => started.push(name) && work());
	const jobs = [
		job('a', () => first.opened),
		job('b', () => first.opened.then(() => Promise.reject(new Error('b')))),
		job('c', async () => 'c'),
	];
	await new Promise(setImmediate);
	expect([started, queue.length]).toEqual([['a', 'b'], 3]);
	first.open('a');
	expect((await Promise.allSettled(jobs)).map(job => job.value ?? job.reason.message)).toEqual(['a', 'b', 'c']);
	expect(queue.length).toBe(0);
});

test('a job that is aborted while it waits leaves at once, and never starts', async () => {
	const [queue, first, caller, started] = [new Queue(), gate(), new AbortController(), []];
	const running = queue.run(() => first.opened);
	const waiting = queue.run(async () => started.push('waiting'), caller.signal);
	caller.abort();
	await expect(waiting).rejects.toThrow('aborted');
	expect(queue.length).toBe(1);
	first.open();
	await Promise.all([running, queue.run(async () => started.push('later'))]);
	expect(started).toEqual(['later']);
});
