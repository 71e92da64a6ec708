import type {IncomingMessage} from 'node:http';
import type {Readable} from 'node:stream';
import {isRecord, parseOrUndefined} from '../../base/json.ts';
import {megabytes} from '../../base/text.ts';
import type {Endpoint} from '../endpoint.ts';
import {connectionFailure, hostOf, ModelError, serverFailure} from '../failures.ts';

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

const eventLimit = 64 * 2 ** 20;
const lingerMs = 1000;

/** Returns true for the stream's last event. */
// biome-ignore lint/suspicious/noConfusingVoidType: most handlers return nothing
type OnEvent = (event: Record<string, unknown>) => boolean | void;

/**
 * Server-sent events as servers really send them, which a strict parser drops or rejects: parted by one line
 * break, with no final blank line, as `error:` lines, or as one plain JSON body.
 */
class EventParser {
	finished = false;
	readonly #endpoint: Endpoint;
	readonly #onEvent: OnEvent;
	#partialLine = '';
	#unparsed = '';
	#name = '';
	#delivered = 0;

	constructor(endpoint: Endpoint, onEvent: OnEvent) {
		this.#endpoint = endpoint;
		this.#onEvent = onEvent;
	}

	feed(chunk: string): void {
		const lines = chunk.split('\n');
		lines[0] = this.#partialLine + lines[0];
		this.#partialLine = lines.pop() ?? '';
		for (const line of lines) if (!this.finished) this.#readLine(line.trim());
		if (this.#partialLine.length + this.#unparsed.length > eventLimit) {
			throw new ModelError(
				'final',
				`${hostOf(this.#endpoint)} sent an event over the limit of ${megabytes(eventLimit)}.`,
			);
		}
	}

	end(): void {
		this.feed('\n');
		if (this.finished || this.#delivered > 0 || !this.#unparsed || /^[{[]/.test(this.#unparsed)) return;
		throw new ModelError(
			'final',
			`${hostOf(this.#endpoint)} answered with a page, not a model's stream; check --base-url.`,
			'server',
		);
	}

	#readLine(line: string): void {
		if (line.startsWith('event:')) this.#name = line.slice(6).trim();
		else if (line.startsWith('error:'))
			throw serverFailure(this.#endpoint, parseOrUndefined(line.slice(6)) ?? line.slice(6));
		else if (line.startsWith('data:')) this.#readData(line.slice(5).trimStart(), true);
		else if (line && !/^(id|retry)?:/.test(line)) this.#readData(line, false);
	}

	#readData(data: string, isField: boolean): void {
		const startsAnew = () => data === '[DONE]' || (isField && isRecord(parseOrUndefined(data)));
		// Skipping an unreadable event could drop a piece of a file's content.
		if (this.#unparsed.startsWith('{') && startsAnew()) {
			throw new ModelError('retryable', `${hostOf(this.#endpoint)} sent a damaged event.`);
		}
		if (data === '[DONE]') this.finished = true;
		if (this.finished || (isField && !this.#unparsed && !data.startsWith('{') && this.#name !== 'error')) return;
		this.#unparsed += data;
		const event = /[}\]]$/.test(data) ? parseOrUndefined(this.#unparsed) : undefined;
		if (this.#name === 'error' || Array.isArray(event)) throw serverFailure(this.#endpoint, event ?? data);
		if (!isRecord(event)) return;
		this.#unparsed = '';
		this.#delivered++;
		if (event.error || event.object === 'error' || event.type === 'error') throw serverFailure(this.#endpoint, event);
		if (this.#onEvent(event)) this.finished = true;
	}
}

/** Resolves to whether the stream said that it was finished. */
export function readEvents(endpoint: Endpoint, body: IncomingMessage, onEvent: OnEvent): Promise<boolean> {
	const parser = new EventParser(endpoint, onEvent);
	return new Promise((resolve, reject) => {
		const parse = (step: () => void) => {
			try {
				if (!parser.finished) step();
			} catch (error) {
				reject(error);
				body.destroy();
			}
		};
		const onData = (chunk: string) => {
			parse(() => parser.feed(chunk));
			if (!parser.finished) return;
			// Let the response end, so that its connection can be used again, but do not wait for it.
			body.off('data', onData).socket?.unref();
			const linger = setTimeout(() => body.destroy(), lingerMs).unref();
			body.once('end', () => clearTimeout(linger));
			resolve(true);
		};
		pace(body.setEncoding('utf8').on('data', onData));
		body.on('error', error => reject(connectionFailure(endpoint, error)));
		body.on('end', () => {
			parse(() => parser.end());
			resolve(parser.finished);
		});
	});
}
