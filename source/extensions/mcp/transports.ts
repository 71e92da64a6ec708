import type {IncomingMessage} from 'node:http';
import {Readable} from 'node:stream';
import {setTimeout as sleep} from 'node:timers/promises';
import {
	deserializeMessage,
	type FetchLike,
	type JSONRPCMessage,
	SSEClientTransport,
	StreamableHTTPClientTransport,
	serializeMessage,
	type Transport,
} from '@modelcontextprotocol/client';
import {messageOf} from '../../base/errors.ts';
import {send} from '../../base/http.ts';
import {megabytes, oneLine, tail} from '../../base/text.ts';
import {startProcess} from '../../exec/process.ts';
import type {LocalServer, RemoteServer} from './config.ts';

const messageLimit = 16 * 2 ** 20;
const overLimit = `it sent a message over the limit of ${megabytes(messageLimit)}`;

const maxRestMs = 100;

/** Rests after each piece for longer than the piece took to handle, so that a flood leaves time for the chat. */
async function* paced<Piece>(stream: Readable): AsyncGenerator<Piece> {
	for await (const piece of stream) {
		const started = performance.now();
		yield piece;
		await new Promise(setImmediate);
		await sleep(Math.min(maxRestMs, 3 * (performance.now() - started)));
	}
}

/** How long a server gets to leave by itself once its input is closed, and its last words to arrive once it has. */
const graceMs = 200;
const keptErrors = 2000;

/** The line of an error log that most likely says what went wrong. Runtimes end with a stack or their version. */
function causeIn(log: string): string {
	const lines = log.split('\n').filter(line => /^\S/.test(line));
	return oneLine(lines.findLast(line => /error|fatal|panic/i.test(line)) ?? lines.at(-1) ?? '');
}

/**
 * The client's own transport would leave a server's children running, share the terminal's signals with it, and
 * read a flood as fast as it comes.
 */
export class ProcessTransport implements Transport {
	onclose?: () => void;
	onmessage?: (message: JSONRPCMessage) => void;
	readonly #server: LocalServer;
	readonly #onBroken: (cause: string) => void;
	#process?: ReturnType<typeof startProcess>;
	#closing?: Promise<void>;
	#errors = '';

	constructor(server: LocalServer, onBroken: (cause: string) => void) {
		this.#server = server;
		this.#onBroken = onBroken;
	}

	async start(): Promise<void> {
		this.#process = startProcess(this.#server, {...this.#server, input: ''});
		const {child} = await this.#process;
		child.stdin?.on('error', () => {});
		const reading = Promise.all([
			this.#readMessages(child.stdout as Readable),
			this.#readErrors(child.stderr as Readable),
		]).catch(error => this.#onBroken(messageOf(error)));
		child.once('exit', async (code, signal) => {
			await Promise.race([reading, new Promise(resolve => setTimeout(resolve, graceMs))]);
			const ending = signal ? `it was ended by ${signal}` : `it exited with code ${code}`;
			this.#onBroken([ending, causeIn(this.#errors)].filter(Boolean).join(': '));
		});
	}

	async send(message: JSONRPCMessage): Promise<void> {
		const input = (await this.#process)?.child.stdin;
		if (input && input.writableLength > messageLimit) this.#onBroken('it has stopped reading its input');
		else input?.write(serializeMessage(message));
	}

	close(): Promise<void> {
		if (!this.#closing) {
			this.#closing = this.#end();
			this.onclose?.();
		}
		return this.#closing;
	}

	async #end(): Promise<void> {
		const started = await this.#process?.catch(() => undefined);
		if (!started) return;
		const {child, session, forget} = started;
		child.stdin?.end();
		if (!(await session.endsWithin(graceMs))) await session.end();
		for (const pipe of child.stdio) pipe?.destroy();
		forget();
	}

	async #readErrors(stream: Readable): Promise<void> {
		for await (const text of paced<string>(stream.setEncoding('utf8')))
			this.#errors = tail(this.#errors + text, keptErrors);
	}

	async #readMessages(stream: Readable): Promise<void> {
		let unfinished = '';
		for await (const text of paced<string>(stream.setEncoding('utf8'))) {
			const lines = text.split('\n');
			lines[0] = unfinished + lines[0];
			if (lines[0].length > messageLimit) return this.#onBroken(overLimit);
			unfinished = lines.pop() ?? '';
			for (const line of lines) if (line.includes('"jsonrpc"')) this.#receive(line);
		}
	}

	#receive(line: string): void {
		try {
			this.onmessage?.(deserializeMessage(line.trim()));
		} catch {
			// Many servers also log to stdout.
		}
	}
}

async function* bodyOf(response: IncomingMessage, onCut: (cause: string) => void): AsyncGenerator<Buffer> {
	let size = 0;
	try {
		for await (const piece of paced<Buffer>(response)) {
			size += piece.length;
			if (size > messageLimit) throw new RangeError(overLimit);
			yield piece;
		}
	} catch (error) {
		onCut(error instanceof RangeError ? overLimit : `the connection was lost: ${messageOf(error)}`);
		throw error;
	}
}

/** Our own `send`, which knows of proxies, as a `fetch`. A request that cannot be answered breaks the connection. */
function fetchFor(onBroken: (cause: string) => void): FetchLike {
	return async (url, {method = 'GET', headers, body, signal} = {}) => {
		// The client mends the stream that it only listens to by itself.
		const fail = (cause: string) => method === 'POST' && !signal?.aborted && onBroken(cause);
		const fields = Object.fromEntries(new Headers(headers));
		const response = await send(String(url), {method, headers: fields, body: body?.toString(), signal}).catch(error => {
			fail(`it cannot be reached: ${messageOf(error) || error.code}`);
			throw error;
		});
		const status = response.statusCode ?? 500;
		if (status === 401 || status === 403) fail(`it answered ${status}; give it a valid token in its headers`);
		if (status === 404 && fields['mcp-session-id']) fail('it has ended the session');
		const isEmpty = [202, 204, 205, 304].includes(status);
		if (isEmpty) response.resume();
		const content = isEmpty ? null : (Readable.toWeb(Readable.from(bodyOf(response, fail))) as ReadableStream);
		return new Response(content, {status, headers: response.headers as Record<string, string>});
	};
}

export function httpTransport({type, url, headers}: RemoteServer, onBroken: (cause: string) => void): Transport {
	const options = {requestInit: {headers}, fetch: fetchFor(onBroken)};
	return type === 'sse' ? new SSEClientTransport(url, options) : new StreamableHTTPClientTransport(url, options);
}
