import type {Readable} from 'node:stream';
import {deserializeMessage, type JSONRPCMessage, serializeMessage, type Transport} from '@modelcontextprotocol/client';
import {messageOf} from '../../protocol/errors.ts';
import {oneLine, tail} from '../../protocol/text.ts';
import {startProcess} from '../../workspace/process.ts';
import type {LocalServer} from './config.ts';
import {messageLimit, overLimit, paced} from './pace.ts';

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
