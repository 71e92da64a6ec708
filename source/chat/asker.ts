import {askModel, type Response} from '../model/ask.ts';
import {ModelError} from '../model/failures.ts';
import type {Model} from '../model/model.ts';
import type {Events, Listener} from '../protocol/events.ts';
import type {Message, ToolSpec} from '../protocol/messages.ts';
import {estimateTokens, tokensOf} from '../protocol/tokens.ts';
import type {Settings} from '../settings/settings.ts';
import {compact} from './compaction.ts';
import {ContextWindow} from './window.ts';

/** What the model is told before the conversation. It is asked for at every step, and should rarely change. */
export type Briefing = {
	system: string;
	tools: ToolSpec[];
	/** Defaults to the names in `tools`. */
	isTool?(name: string): boolean;
};

export type AskerOptions = {
	model: Model;
	/** `window` is the model's, in tokens, where it is known. */
	briefing(window?: number): Briefing | Promise<Briefing>;
	/** Read at each use, so it may change between turns. */
	settings?: Partial<Pick<Settings, 'toolCalls' | 'maxSteps' | 'contextWindow'>>;
	/** Runs before the conversation is compacted. */
	beforeCompacting?(trigger: 'auto' | 'manual', signal: AbortSignal): Promise<void>;
};

const overflowRetries = 2;

/** Holds the messages, and puts them to the model in a form and a size that it can take. */
export class Asker {
	model: Model;
	messages: Message[] = [];
	readonly window = new ContextWindow();
	readonly #options: AskerOptions;
	readonly #events: Events;

	constructor(options: AskerOptions, events: Events) {
		this.model = options.model;
		this.#options = options;
		this.#events = events;
	}

	async ask(signal: AbortSignal, emit: Listener): Promise<Response> {
		const {window, model} = this;
		for (let overflows = 0; ; overflows++) {
			const {facts, briefing} = await this.#prepare(signal);
			if (overflows === 0 && window.used(this.messages) > window.budget) await this.#makeRoom(window.budget, signal);
			const {system, tools, isTool = name => tools.some(tool => tool.name === name)} = briefing;
			const toolCalls = this.#options.settings?.toolCalls ?? 'auto';
			try {
				const response = await askModel(model, {
					system,
					tools,
					isTool,
					toolCalls,
					facts,
					messages: this.messages,
					signal,
					emit,
				});
				window.measured(this.messages, response.usage);
				if (response.usage) emit({type: 'usage', usage: response.usage});
				return response;
			} catch (error) {
				if (!(error instanceof ModelError) || error.kind !== 'overflow' || overflows === overflowRetries) throw error;
				const used = window.used(this.messages);
				if (error.window) facts.window = window.size = Math.min(error.window, window.size ?? error.window);
				const before = tokensOf(this.messages);
				// Our estimate has just proved too low, so aim well under it.
				await this.#makeRoom(Math.min(window.budget, window.overhead + (used - window.overhead) * 0.7), signal);
				if (tokensOf(this.messages) >= before) throw error;
			}
		}
	}

	async compactNow(signal: AbortSignal, focus?: string): Promise<void> {
		await this.#prepare(signal);
		await this.#compact(this.window.budget, signal, 'manual', focus);
	}

	async #prepare(signal: AbortSignal) {
		const facts = await this.model.facts(signal);
		this.window.size = this.#options.settings?.contextWindow ?? facts.window;
		const briefing = await this.#options.briefing(this.window.size);
		this.window.overhead = estimateTokens(briefing.system) + tokensOf(briefing.tools);
		return {facts, briefing};
	}

	async #makeRoom(budget: number, signal: AbortSignal): Promise<void> {
		const {size, overhead} = this.window;
		const prompt = this.messages.slice(-1).filter(message => message.role === 'user' && !message.automatic);
		const needed = overhead + tokensOf(prompt);
		if (size && needed > size * 0.95) {
			throw new Error(
				`The prompt, with the instructions and tools, takes about ${needed} tokens, but the model's window is ${size}; send less, or give the model a larger window.`,
			);
		}
		if (this.messages.length > 1) await this.#compact(budget, signal, 'auto');
	}

	async #compact(budget: number, signal: AbortSignal, trigger: 'auto' | 'manual', focus?: string): Promise<void> {
		const {emit, inform} = this.#events;
		await this.#options.beforeCompacting?.(trigger, signal);
		inform('Compacting the conversation to fit the window.');
		const facts = await this.model.facts(signal);
		const quietly: Listener = event => event.type === 'retry' && emit(event);
		const room = Math.max(200, budget - this.window.overhead);
		this.messages = await compact(
			this.messages,
			room,
			async ({system, text, maxOutput}) => {
				const question = {system, messages: [{role: 'user' as const, text}], tools: [], maxOutput, signal};
				const {message, usage} = await askModel(this.model, {
					...question,
					facts,
					toolCalls: 'native',
					isTool: () => false,
					emit: quietly,
				});
				if (usage) emit({type: 'usage', usage});
				return message.text;
			},
			focus,
		);
		this.window.forgetCounts();
		emit({type: 'compacted', messages: [...this.messages]});
	}
}
