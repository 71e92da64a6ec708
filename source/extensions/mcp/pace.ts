import type {Readable} from 'node:stream';
import {setTimeout as sleep} from 'node:timers/promises';
import {megabytes} from '../../protocol/text.ts';

export const messageLimit = 16 * 2 ** 20;
export const overLimit = `it sent a message over the limit of ${megabytes(messageLimit)}`;

const longestRestMs = 100;

/** Rests after each piece for longer than the piece took to handle, so that a flood leaves time for the chat. */
export async function* paced<Piece>(stream: Readable): AsyncGenerator<Piece> {
	for await (const piece of stream) {
		const started = performance.now();
		yield piece;
		await new Promise(setImmediate);
		await sleep(Math.min(longestRestMs, 3 * (performance.now() - started)));
	}
}
