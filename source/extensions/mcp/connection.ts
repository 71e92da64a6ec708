import {
	type CallToolResult,
	Client,
	type Progress,
	StreamableHTTPClientTransport,
	type Tool,
	type Transport,
} from '@modelcontextprotocol/client';
import packageJson from '../../../package.json' with {type: 'json'};
import {withDeadline} from '../../base/async.ts';
import {messageOf} from '../../base/errors.ts';
import type {ToolContext} from '../../toolkit/tool.ts';
import type {Launch} from './config.ts';
import {httpTransport, ProcessTransport} from './transports.ts';

export type Listing = {tools: Tool[]; instructions?: string};

export type Watcher = {
	onListing(listing: Listing): void;
	/** Once at most, and not after `close`. */
	onBroken(cause: string): void;
};

/** Time limits are ours. */
const timeout = 2 ** 31 - 1;
const progressEveryMs = 100;
const farewellSeconds = 0.5;

/** One run of a server, from its start until it breaks or is closed. */
export class Connection {
	readonly #client: Client;
	readonly #transport: Transport;
	readonly #watcher: Watcher;
	#cause?: string;

	constructor(launch: Launch, watcher: Watcher) {
		this.#watcher = watcher;
		const onBroken = (cause: string) => this.#break(cause);
		this.#transport = 'url' in launch ? httpTransport(launch, onBroken) : new ProcessTransport(launch, onBroken);
		this.#client = new Client(
			{name: 'inkling', version: packageJson.version},
			{logger: {}, listChanged: {tools: {onChanged: (_error, tools) => tools && this.#publish(tools)}}},
		);
	}

	/** Never rejects: the watcher hears how it went. */
	async open(seconds: number): Promise<void> {
		const timer = setTimeout(() => this.#break(`it was not ready within ${seconds} s`), seconds * 1000);
		try {
			await this.#client.connect(this.#transport, {timeout});
			this.#publish((await this.#client.listTools(undefined, {timeout})).tools);
		} catch (error) {
			this.#break(messageOf(error));
		} finally {
			clearTimeout(timer);
		}
	}

	async call(tool: Tool, args: Record<string, unknown>, {signal, progress}: ToolContext): Promise<CallToolResult> {
		let shownAt = 0;
		const onprogress = ({progress: done, total, message}: Progress) => {
			if (Date.now() - shownAt < progressEveryMs) return;
			shownAt = Date.now();
			progress(`${message ?? (total ? `${done} of ${total}` : done)}\n`);
		};
		// A model reads the result, so one that strays from its schema is still of use.
		const toolDefinition = {...tool, outputSchema: undefined};
		try {
			return await this.#client.callTool(
				{name: tool.name, arguments: args},
				{signal, timeout, onprogress, toolDefinition},
			);
		} catch (error) {
			throw this.#cause ? new Error(`The server stopped (${this.#cause}). The call may have run in part.`) : error;
		}
	}

	async close(): Promise<void> {
		const transport = this.#transport;
		const isLive = !this.#cause;
		this.#cause ??= 'Inkling closed it';
		if (isLive && transport instanceof StreamableHTTPClientTransport)
			await withDeadline(farewellSeconds, new AbortController().signal, () => transport.terminateSession()).catch(
				() => {},
			);
		await transport.close();
	}

	#publish(tools: Tool[]): void {
		if (!this.#cause) this.#watcher.onListing({tools, instructions: this.#client.getInstructions()});
	}

	#break(cause: string): void {
		if (this.#cause) return;
		this.#cause = cause;
		this.#watcher.onBroken(cause);
		void this.close();
	}
}
