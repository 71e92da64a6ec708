import type {IncomingMessage} from 'node:http';
import {isRecord, parseOrUndefined} from '../../base/json.ts';
import {megabytes} from '../../base/text.ts';
import {type Endpoint, hostOf} from '../endpoint.ts';
import {connectionFailure, ModelError, serverFailure} from '../failures.ts';
import {AnswerMeter} from './limits.ts';

type AnyKey<Union> = Union extends unknown ? keyof Union : never;
type AnyValue<Union, Key> = Union extends unknown ? Union[Key & keyof Union] : never;
type ReceivedList<Lists extends unknown[]> = [Lists] extends [never] ? never : Received<Lists[number]>[];
type ReceivedObject<Objects> = [Objects] extends [never]
	? never
	: {[Key in AnyKey<Objects>]?: Received<AnyValue<Objects, Key>> | null};

/**
 * An SDK's type as servers really send it: at any depth, a field may be missing or null. That includes the field that
 * tells a union's members apart, so a union has the fields of them all.
 */
export type Received<T> = unknown extends T
	? unknown
	: Exclude<T, object> | ReceivedList<Extract<T, unknown[]>> | ReceivedObject<Exclude<Extract<T, object>, unknown[]>>;

/** Returns true for the stream's last event. */
// biome-ignore lint/suspicious/noConfusingVoidType: most handlers return nothing
type OnEvent<Event = Record<string, unknown>> = (event: Event) => boolean | void;

const eventLimit = 64 * 2 ** 20;

/**
 * Server-sent events as servers really send them, which a strict parser drops or rejects: parted by one line
 * break, with no final blank line, as `error:` lines, or as one plain JSON body.
 */
class EventParser {
	finished = false;
	eventCount = 0;
	readonly #endpoint: Endpoint;
	readonly #onEvent: OnEvent;
	readonly #meter: AnswerMeter;
	#partialLine = '';
	#unparsed = '';
	#name = '';

	constructor(endpoint: Endpoint, onEvent: OnEvent) {
		this.#endpoint = endpoint;
		this.#onEvent = onEvent;
		this.#meter = new AnswerMeter(endpoint);
	}

	feed(chunk: string): void {
		this.#meter.add('stream', chunk.length);
		const lines = chunk.split('\n');
		lines[0] = this.#partialLine + lines[0];
		this.#partialLine = lines.pop() ?? '';
		for (const line of lines) if (!this.finished) this.#readLine(line.trim());
		if (this.#partialLine.length + this.#unparsed.length > eventLimit) {
			throw new ModelError(
				'fatal',
				`${hostOf(this.#endpoint)} sent an event over the limit of ${megabytes(eventLimit)}.`,
			);
		}
	}

	end(): void {
		this.feed('\n');
		if (this.finished || this.eventCount > 0 || !this.#unparsed || /^[{[]/.test(this.#unparsed)) return;
		throw new ModelError('fatal', `${hostOf(this.#endpoint)} answered with a page, not a model's stream`, {
			remedy: 'check --base-url',
			fault: 'server',
		});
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
		this.eventCount++;
		this.#meter.add('events');
		if (event.error || event.object === 'error' || event.type === 'error') throw serverFailure(this.#endpoint, event);
		if (this.#onEvent(event)) this.finished = true;
	}
}

const pauseMs = 30;
const unpacedEvents = 100;
const unpacedMs = 250;
const trickleBytes = 32 * 1024;

/**
 * Waking up for each token costs more than reading it, so a long answer that trickles is read a frame at a time.
 * Its start is never held up, however long the server took to begin, and neither is an answer that comes fast.
 */
function pace(body: IncomingMessage, parser: EventParser): void {
	let paceFrom = Number.POSITIVE_INFINITY;
	let received = 0;

	function afterRead(): void {
		if (parser.eventCount > unpacedEvents) paceFrom = Math.min(paceFrom, Date.now() + unpacedMs);
		if (received < trickleBytes && Date.now() > paceFrom) {
			body.pause();
			setTimeout(() => body.resume(), pauseMs);
		}
		received = 0;
	}

	body.on('data', (chunk: string) => {
		if (received === 0) setImmediate(afterRead);
		received += chunk.length;
	});
}

const lingerMs = 1000;

/** Resolves to whether the stream said that it was finished. */
export function readEvents<Event>(
	endpoint: Endpoint,
	body: IncomingMessage,
	onEvent: OnEvent<Event>,
): Promise<boolean> {
	const parser = new EventParser(endpoint, onEvent as OnEvent);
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
		pace(body.setEncoding('utf8').on('data', onData), parser);
		body.on('error', error => reject(connectionFailure(endpoint, error)));
		body.on('end', () => {
			parse(() => parser.end());
			resolve(parser.finished);
		});
	});
}
