import type {Readable} from 'node:stream';

const restMs = 30;
const graceMs = 250;
const trickleBytes = 32 * 1024;

/**
 * Waking up for each token costs more than reading it. Once a stream has trickled for a while, it is read a frame
 * at a time. A short answer and a fast one are never held up.
 */
export function pace(stream: Readable): void {
	const started = Date.now();
	let received = 0;
	let isGathering = false;

	function rest(): void {
		if (received < trickleBytes && Date.now() - started > graceMs) {
			stream.pause();
			setTimeout(() => stream.resume(), restMs);
		}
		[received, isGathering] = [0, false];
	}

	stream.on('data', (chunk: string) => {
		received += chunk.length;
		if (!isGathering) setImmediate(rest);
		isGathering = true;
	});
}
