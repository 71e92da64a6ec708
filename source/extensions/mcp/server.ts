import type {CallToolResult, Tool} from '@modelcontextprotocol/client';
import {messageOf} from '../../base/errors.ts';
import {count, oneLine} from '../../base/text.ts';
import {nameOf} from '../../toolkit/styles.ts';
import type {ToolContext} from '../../toolkit/tool.ts';
import type {Host} from '../extension.ts';
import type {Launch} from './config.ts';
import type {Connection, Listing} from './connection.ts';
import {ServerPackage} from './tools.ts';

type Setup = {launch: Launch; startSeconds: number; callSeconds?: number; assertTrusted?(): void};

/** One configured server. Its tools stay registered if it stops, and the next call starts it again. */
export class Server {
	readonly name: string;
	toolNames: string[] = [];
	readonly #setup: Setup;
	readonly #host: Pick<Host, 'registry' | 'events' | 'workspace'>;
	#state: 'starting' | 'ready' | 'stopped' | 'closed' = 'stopped';
	#cause = '';
	#package?: ServerPackage;
	#connection?: Connection;
	#starting?: Promise<void>;

	constructor(name: string, setup: Setup, host: Pick<Host, 'registry' | 'events' | 'workspace'>) {
		this.name = name;
		this.#setup = setup;
		this.#host = host;
	}

	get isStarting(): boolean {
		return this.#state === 'starting';
	}

	/** It never became ready. */
	get hasFailed(): boolean {
		return this.#state === 'stopped' && this.toolNames.length === 0;
	}

	get status(): string {
		if (this.#state === 'ready') return `ready, ${count(this.toolNames.length, 'tool')}`;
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
		if (!this.isStarting) return;
		this.#setup.assertTrusted?.();
		this.#connection = new Connection(this.#setup.launch, {
			onListing: listing => this.#register(listing),
			onBroken: cause => this.#stop(cause),
		});
		await this.#connection.open(this.#setup.startSeconds);
	}

	#stop(cause: string): void {
		const what = this.isStarting ? 'did not start' : 'stopped';
		this.#state = 'stopped';
		this.#cause = oneLine(this.#host.workspace.secrets.mask(cause), 300).replace(/\.$/, '');
		this.#host.events.warn(`The MCP server ${this.name} ${what} (${this.#cause}).`);
	}

	#register(listing: Listing): void {
		const {registry} = this.#host;
		if (this.#package) registry.unregister(this.#package);
		this.#package = new ServerPackage(listing, {
			name: this.name,
			timeoutSeconds: this.#setup.callSeconds,
			isTaken: name => registry.has(name),
			call: (...call) => this.#call(...call),
		});
		registry.add(this.#package);
		this.toolNames = this.#package.tools().map(nameOf);
		this.#state = 'ready';
	}

	async #call(tool: Tool, args: Record<string, unknown>, context: ToolContext): Promise<CallToolResult> {
		await this.start();
		if (this.#state !== 'ready' || !this.#connection)
			throw new Error(`The MCP server ${this.name} is not running (${this.#cause || this.#state}).`);
		return this.#connection.call(tool, args, context);
	}
}
