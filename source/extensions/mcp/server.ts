import type {CallToolResult, Tool} from '@modelcontextprotocol/client';
import {messageOf} from '../../base/errors.ts';
import {count, oneLine} from '../../base/text.ts';
import type {ToolContext} from '../../toolkit/tool.ts';
import type {PluginContext} from '../extension.ts';
import type {Launch} from './config.ts';
import type {Connection, Listing} from './connection.ts';
import {ServerPackage} from './tools.ts';

type Setup = {launch: Launch; startSeconds: number; callSeconds?: number; assertTrusted?(): Promise<void>};

/** One configured server. Its tools stay registered if it stops, and the next call starts it again. */
export class Server {
	readonly name: string;
	tools?: ServerPackage;
	readonly #setup: Setup;
	readonly #context: PluginContext;
	#state: 'starting' | 'ready' | 'stopped' | 'closed' = 'stopped';
	#cause = '';
	#connection?: Connection;
	#starting?: Promise<void>;

	constructor(name: string, setup: Setup, context: PluginContext) {
		this.name = name;
		this.#setup = setup;
		this.#context = context;
	}

	get isStarting(): boolean {
		return this.#state === 'starting';
	}

	get toolCount(): number {
		return this.tools?.tools().length ?? 0;
	}

	/** It never became ready. */
	get hasFailed(): boolean {
		return this.#state === 'stopped' && this.toolCount === 0;
	}

	get status(): string {
		if (this.#state === 'ready') return `ready, ${count(this.toolCount, 'tool')}`;
		if (this.#state !== 'stopped') return this.#state;
		return `${this.hasFailed ? 'failed' : 'stopped, until the next call'}: ${this.#cause}`;
	}

	/** Resolves once the server is ready or has failed. It starts nothing that is running already. */
	async start(): Promise<void> {
		if (this.#state === 'stopped') this.#starting = this.#connect().catch(error => this.#stop(messageOf(error)));
		await this.#starting;
	}

	async close(): Promise<void> {
		this.#state = 'closed';
		await this.#connection?.close();
	}

	async #connect(): Promise<void> {
		this.#state = 'starting';
		const {Connection} = await import('./connection.ts');
		await this.#setup.assertTrusted?.();
		if (!this.isStarting) return;
		this.#connection = new Connection(this.#setup.launch, {
			onListing: listing => this.#register(listing),
			onBroken: cause => this.#stop(cause),
		});
		await this.#connection.open(this.#setup.startSeconds);
	}

	#stop(cause: string): void {
		const what = this.isStarting ? 'did not start' : 'stopped';
		this.#state = 'stopped';
		this.#cause = oneLine(this.#context.workspace.secrets.mask(cause), 300).replace(/\.$/, '');
		this.#context.events.warn(`The MCP server ${this.name} ${what} (${this.#cause}).`);
	}

	#register(listing: Listing): void {
		const {registry, refreshTools} = this.#context;
		// The old tools go first, so that their names are free again.
		this.tools = undefined;
		refreshTools();
		this.tools = new ServerPackage(listing, {
			name: this.name,
			timeoutSeconds: this.#setup.callSeconds,
			isTaken: name => registry.has(name),
			call: (...call) => this.#call(...call),
		});
		refreshTools();
		this.#state = 'ready';
	}

	async #call(tool: Tool, args: Record<string, unknown>, context: ToolContext): Promise<CallToolResult> {
		await this.start();
		if (this.#state !== 'ready' || !this.#connection)
			throw new Error(`The MCP server ${this.name} is not running (${this.#cause || this.#state}).`);
		return this.#connection.call(tool, args, context);
	}
}
