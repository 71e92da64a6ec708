import {setMaxListeners} from 'node:events';
import {askModel} from '../model/ask.ts';
import type {Model} from '../model/model.ts';
import {LimitError, messageOf} from '../protocol/errors.ts';
import {Events, type Outcome} from '../protocol/events.ts';
import {
	type Answer,
	type AnswerMessage,
	type Call,
	interruptedResult,
	type Message,
	type Prompt,
	type ResultMessage,
	type ToolSpec,
	type UserMessage,
} from '../protocol/messages.ts';
import type {CallFormat} from '../settings/schema.ts';
import {TurnLimits} from './turnLimits.ts';

/** What the model is told before the conversation. It is asked for at every step, and should rarely change. */
export type Briefing = {
	system: string;
	tools: ToolSpec[];
	/** Defaults to the names in `tools`. */
	isTool?(name: string): boolean;
};

export type ChatOptions = {
	model: Model;
	briefing(): Briefing | Promise<Briefing>;
	events?: Events;
	toolCalls?: CallFormat;
	maxSteps?: number;
};

type Turn = {controller: AbortController; limits: TurnLimits; openCalls: Call[]; emptyAnswers: number};

const emptyAnswerLimit = 2;

/** One conversation. It streams one answer at a time, and runs no tools. */
export class Chat {
	model: Model;
	readonly events: Events;
	readonly #options: ChatOptions;
	#messages: Message[] = [];
	#turn?: Turn;
	#unclaimed?: Answer;

	constructor(options: ChatOptions) {
		this.#options = options;
		this.model = options.model;
		this.events = options.events ?? new Events();
	}

	get messages(): readonly Message[] {
		return this.#messages;
	}

	/** From `send` until an answer without calls, a failure or an interrupt. */
	get busy(): boolean {
		return this.#turn !== undefined;
	}

	/** Starts a turn. If the answer has calls, pass their results to `reply`. Both reject when the turn ends badly. */
	async send(prompt: string | Prompt): Promise<Answer> {
		if (this.#turn) throw new Error('A turn is still running; reply to its calls, or interrupt it, first.');
		const limits = new TurnLimits(this.#options.maxSteps ?? 100);
		const turn: Turn = {controller: new AbortController(), limits, openCalls: [], emptyAnswers: 0};
		setMaxListeners(0, turn.controller.signal);
		this.#turn = turn;
		this.events.emit({type: 'turn_start'});
		return this.#step(turn, () =>
			this.#addUser({role: 'user', ...(typeof prompt === 'string' ? {text: prompt} : prompt)}),
		);
	}

	async reply(results: ResultMessage[]): Promise<Answer> {
		const turn = this.#turn;
		if (!turn?.openCalls.length) throw new Error('No calls are waiting for results.');
		const calls = turn.openCalls.splice(0);
		this.claim();
		return this.#step(turn, () => {
			const ordered = calls.map(call => results.find(result => result.callId === call.id) ?? interruptedResult(call));
			this.#messages.push(...ordered);
			turn.limits.countResults(calls, ordered);
		});
	}

	/** The completed answer whose calls nobody has taken on yet. */
	get unclaimed(): Answer | undefined {
		return this.#unclaimed;
	}

	/** Hands that answer to the first who asks, so that its calls run once however many components watch. */
	claim(): Answer | undefined {
		const answer = this.#unclaimed;
		this.#unclaimed = undefined;
		return answer;
	}

	/** Stops the stream, or the calls that are running. */
	interrupt(): void {
		this.#turn?.controller.abort();
	}

	async #step(turn: Turn, begin: () => void): Promise<Answer> {
		const {signal} = turn.controller;
		try {
			begin();
			const {text, calls} = await this.#nextAnswer(turn);
			if (calls.length === 0) this.#end('done');
			return {text, calls, signal};
		} catch (error) {
			if (signal.aborted) this.#end('interrupted');
			else this.#end(error instanceof LimitError ? 'limit' : 'failed', messageOf(error));
			throw error;
		}
	}

	async #nextAnswer(turn: Turn): Promise<AnswerMessage> {
		for (;;) {
			turn.controller.signal.throwIfAborted();
			turn.limits.countRequest();
			const {message, cutOff} = await this.#ask(turn.controller.signal);
			const hasContent = message.text !== '' || message.calls.length > 0;
			turn.openCalls = [...message.calls];
			if (message.calls.length > 0) this.#unclaimed = {...message, signal: turn.controller.signal};
			if (hasContent) this.#addAnswer(message);
			if (message.calls.length > 0) return message;
			if (cutOff) throw new Error("The answer was cut off at the model's output limit; ask it to go on, or for less.");
			if (hasContent) return message;
			if (++turn.emptyAnswers > emptyAnswerLimit)
				throw new Error('The model keeps giving empty answers; try another model.');
			this.#addUser({
				role: 'user',
				text: 'Your reply was empty. Go on with the task, or give your answer.',
				automatic: true,
			});
		}
	}

	async #ask(signal: AbortSignal) {
		const {system, tools, isTool = name => tools.some(tool => tool.name === name)} = await this.#options.briefing();
		const {emit} = this.events;
		emit({type: 'request'});
		const callsAsText = this.#options.toolCalls === 'text';
		const response = await askModel(this.model, {
			system,
			tools,
			messages: this.#messages,
			signal,
			callsAsText,
			isTool,
			emit,
		});
		if (response.usage) emit({type: 'usage', usage: response.usage});
		return response;
	}

	#addUser(message: UserMessage): void {
		this.#messages.push(message);
		this.events.emit({type: 'user', message});
	}

	#addAnswer(message: AnswerMessage): void {
		this.#messages.push(message);
		this.events.emit({type: 'answer', message});
	}

	#end(outcome: Outcome, error?: string): void {
		this.#turn = undefined;
		this.events.emit({type: 'turn_end', outcome, error});
	}
}
