import {PassThrough} from 'node:stream';
import {setImmediate as nextTurn} from 'node:timers/promises';
import {expect, onTestFinished, test, vi} from 'vitest';
import {readEvents} from '../../source/model/wire/eventStream.ts';
import {done, sse} from '../support/server.ts';

test('only a long answer is paused, however late it starts', async () => {
	vi.useFakeTimers({toFake: ['Date']});
	onTestFinished(() => void vi.useRealTimers());
	const body = new PassThrough();
	let [pauses, events] = [0, 0];
	body.on('pause', () => pauses++);
	const reading = readEvents({baseUrl: 'http://127.0.0.1'}, body, () => void events++);
	async function trickle(text, times) {
		for (let sent = 0; sent < times; sent++) {
			vi.advanceTimersByTime(1000);
			body.write(text);
			await nextTurn();
		}
	}
	await trickle(': still reading the prompt\n\n', 200);
	await trickle(sse({}), 100);
	expect([pauses, events]).toEqual([0, 100]);
	await trickle(sse({}), 10);
	body.end(done);
	await reading;
	expect(pauses).toBeGreaterThan(0);
	expect(events).toBe(110);
});
