import {setTimeout as sleep} from 'node:timers/promises';
import type {Listener} from '../protocol/events.ts';
import {ModelError} from './failures.ts';

const maxRetries = 5;
const firstDelayMs = 500;
const longestWaitMs = 120_000;

export async function withRetries<T>(attempt: () => Promise<T>, signal: AbortSignal, emit: Listener): Promise<T> {
	for (let retries = 0; ; retries++) {
		try {
			return await attempt();
		} catch (error) {
			signal.throwIfAborted();
			if (!(error instanceof ModelError) || error.kind !== 'passing') throw error;
			if (retries === maxRetries)
				throw new ModelError('final', `${error.message} Gave up after ${retries + 1} tries.`, error.fault);
			const delayMs = Math.round(error.retryAfterMs ?? firstDelayMs * 2 ** retries * (0.75 + Math.random() / 4));
			if (delayMs > longestWaitMs) {
				throw new ModelError(
					'final',
					`${error.message} It asks for a wait of ${Math.ceil(delayMs / 60_000)} minutes; try again then.`,
					error.fault,
				);
			}
			emit({type: 'retry', reason: error.message, attempt: retries + 1, delayMs});
			await sleep(delayMs, undefined, {signal});
		}
	}
}
