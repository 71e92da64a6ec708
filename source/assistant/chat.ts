import {setMaxListeners} from 'node:events';
import {LimitError, messageOf} from '../base/errors.ts';
import {Events, type Listener, type Outcome} from '../base/events.ts';
import {
	type Answer,
	type AnswerMessage,
	type Call,
	interruptedResult,
	type Message,
	newId,
	type Prompt,
	type ResultMessage,
	type ToolSpec,
	type UserMessage,
} from '../base/messages.ts';
import {estimateTokens, tokensOf} from '../base/tokens.ts';
import {ModelError} from '../model/failures.ts';
import type {Model} from '../model/model.ts';
import {askModel, type Response} from '../model/request.ts';
import type {Settings} from '../settings/settings.ts';
import {compact} from './compaction.ts';
import {ContextWindow, TurnLimits} from './limits.ts';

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

/** Has a say at the edges of each turn. */
export type Supervisor = {
	begin(turnId: string, prompt: Prompt): Promise<void>;
	/** May add to a prompt, or throw to refuse it. */
	admit(prompt: Prompt, signal: AbortSignal): Promise<Prompt>;
	/** The prompt is in the conversation. Gives what the model should be shown with it, if anything. */
	supplement?(prompt: Prompt, signal: AbortSignal): Promise<string | undefined>;
	/** The model has finished. Gives a reason to send it back to work, if there is one, or throws to fail the turn. */
	review(signal: AbortSignal): Promise<string | undefined>;
	/** Never rejects. */
	end(): Promise<void>;
};

export type ChatOptions = AskerOptions & {events?: Events; supervisor?: Supervisor};

type Turn = {controller: AbortController; limits: TurnLimits; openCalls: Call[]; emptyAnswers: number};

const emptyAnswerLimit = 2;

const asPrompt = (prompt: string | Prompt) => (typeof prompt === 'string' ? {text: prompt} : prompt);

/** One conversation. It streams one answer at a time, and runs no tools. */
export class Chat {
	readonly events: Events;
	readonly #options: ChatOptions;
	readonly #asker: Asker;
	readonly #queued: Prompt[] = [];
	#turn?: Turn;
	#unclaimed?: Answer;

	constructor(options: ChatOptions) {
		this.#options = options;
		this.events = options.events ?? new Events();
		this.#asker = new Asker(options, this.events);
	}

	get model(): Model {
		return this.#asker.model;
	}

	set model(model: Model) {
		this.#asker.model = model;
		this.window.forgetCounts();
	}

	get messages(): readonly Message[] {
		return this.#asker.messages;
	}

	get window(): ContextWindow {
		return this.#asker.window;
	}

	/** From `send` until an answer without calls, a failure or an interrupt. */
	get busy(): boolean {
		return this.#turn !== undefined;
	}

	/** The completed answer whose calls nobody has taken on yet. */
	get unclaimed(): Answer | undefined {
		return this.#unclaimed;
	}

	/** Starts a turn. If the answer has calls, pass their results to `reply`. Both reject when the turn ends badly. */
	async send(prompt: string | Prompt): Promise<Answer> {
		this.#assertIdle();
		const turn: Turn = {controller: new AbortController(), limits: new TurnLimits(), openCalls: [], emptyAnswers: 0};
		setMaxListeners(0, turn.controller.signal);
		this.#turn = turn;
		const id = newId();
		this.events.emit({type: 'turn_start', id});
		return this.#step(turn, async () => {
			await this.#options.supervisor?.begin(id, asPrompt(prompt));
			await this.#admit(asPrompt(prompt), turn);
		});
	}

	async reply(results: ResultMessage[]): Promise<Answer> {
		const turn = this.#turn;
		if (!turn?.openCalls.length) throw new Error('No calls are waiting for results.');
		const calls = turn.openCalls.splice(0);
		this.claim();
		return this.#step(turn, () => {
			const ordered = calls.map(call => results.find(result => result.callId === call.id) ?? interruptedResult(call));
			// The screen has had its part, and the model is never sent it.
			this.#asker.messages.push(...ordered.map(({display: _shown, ...result}) => result));
			turn.limits.countResults(calls, ordered);
		});
	}

	/** Hands the unclaimed answer to the first who asks, so that its calls run once however many components watch. */
	claim(): Answer | undefined {
		const answer = this.#unclaimed;
		this.#unclaimed = undefined;
		return answer;
	}

	/** Steers the running turn: the prompt joins the conversation before the next request. */
	queue(prompt: string | Prompt): void {
		this.#queued.push(asPrompt(prompt));
	}

	/** Gives back the prompts that a turn ended without. */
	takeQueued(): Prompt[] {
		return this.#queued.splice(0);
	}

	/** Adds a message that needs no answer, between turns. */
	tell(text: string): void {
		this.#assertIdle();
		this.#add({role: 'user', text, automatic: true});
	}

	/** Replaces the conversation, between turns. */
	restore(messages: Message[]): void {
		this.#assertIdle();
		this.#asker.messages = messages;
		this.window.forgetCounts();
	}

	async compact(signal: AbortSignal, focus?: string): Promise<void> {
		this.#assertIdle();
		await this.#asker.compactNow(signal, focus);
	}

	/** Stops the stream, or the calls that are running. */
	interrupt(): void {
		this.#turn?.controller.abort();
	}

	#assertIdle(): void {
		if (this.#turn) throw new Error('A turn is still running; let it finish, or interrupt it, first.');
	}

	async #step(turn: Turn, begin: () => void | Promise<void>): Promise<Answer> {
		const {signal} = turn.controller;
		try {
			await begin();
			const {text, calls} = await this.#nextAnswer(turn);
			if (calls.length === 0) await this.#end('done');
			return {text, calls, signal};
		} catch (error) {
			if (signal.aborted) await this.#end('interrupted');
			else await this.#end(error instanceof LimitError ? 'limit' : 'failed', messageOf(error));
			throw error;
		}
	}

	async #nextAnswer(turn: Turn): Promise<AnswerMessage> {
		const {signal} = turn.controller;
		for (;;) {
			signal.throwIfAborted();
			turn.limits.countRequest(this.#options.settings?.maxSteps ?? 100);
			for (const prompt of this.takeQueued()) await this.#admit(prompt, turn);
			const {message, cutOff} = await this.#ask(signal);
			turn.openCalls = [...message.calls];
			if (message.calls.length > 0) this.#unclaimed = {...message, signal};
			if (message.text || message.calls.length > 0) this.#add(message);
			if (message.calls.length > 0) return message;
			if (cutOff) throw new Error("The answer was cut off at the model's output limit; ask it to go on, or for less.");
			const objection = message.text ? await this.#options.supervisor?.review(signal) : this.#objectToSilence(turn);
			if (objection) this.#add({role: 'user', text: objection, automatic: true});
			else if (this.#queued.length === 0) return message;
		}
	}

	#objectToSilence(turn: Turn): string {
		if (++turn.emptyAnswers > emptyAnswerLimit)
			throw new Error('The model keeps giving empty answers; try another model.');
		return 'Your reply was empty. Go on with the task, or give your answer.';
	}

	async #ask(signal: AbortSignal) {
		let streamed = '';
		this.events.emit({type: 'request'});
		try {
			return await this.#asker.ask(signal, event => {
				if (event.type === 'text') streamed += event.text;
				if (event.type === 'restart') streamed = '';
				this.events.emit(event);
			});
		} catch (error) {
			// The user has read this much, and may well refer to it.
			if (signal.aborted && streamed) this.#add({role: 'assistant', text: streamed, calls: []});
			throw error;
		}
	}

	async #admit(prompt: Prompt, turn: Turn): Promise<void> {
		const [{supervisor}, {signal}] = [this.#options, turn.controller];
		const {text, ...rest} = (await supervisor?.admit(prompt, signal)) ?? prompt;
		this.#add({role: 'user', text, ...rest});
		const supplement = await supervisor?.supplement?.({text, ...rest}, signal);
		if (supplement) this.#add({role: 'user', text: supplement, automatic: true});
	}

	#add(message: UserMessage | AnswerMessage): void {
		this.#asker.messages.push(message);
		this.events.emit(message.role === 'user' ? {type: 'user', message} : {type: 'answer', message});
	}

	async #end(outcome: Outcome, error?: string): Promise<void> {
		await this.#options.supervisor?.end();
		this.#turn = undefined;
		this.events.emit({type: 'turn_end', outcome, error});
	}
}
