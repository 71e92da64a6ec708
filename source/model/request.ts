import {setTimeout as sleep} from 'node:timers/promises';
import type {Listener} from '../base/events.ts';
import type {AnswerMessage, Usage} from '../base/messages.ts';
import type {CallFormat} from '../settings/schema.ts';
import {ModelError} from './failures.ts';
import {isSmall, type Model, type ModelFacts, type ModelRequest} from './model.ts';
import type {IsTool} from './textCalls/bodies.ts';
import {AnswerReader} from './textCalls/reader.ts';
import {asPlainMessages, toolPrompt} from './textCalls/toolPrompt.ts';

/** Keeps a retried answer from being shown twice: what repeats the earlier attempt is not sent again. */
export class ShownText {
	readonly #emit: Listener;
	#shown = '';
	#matched = 0;

	constructor(emit: Listener) {
		this.#emit = emit;
	}

	startAttempt(): void {
		this.#matched = 0;
	}

	add(text: string): void {
		const overlap = Math.min(text.length, this.#shown.length - this.#matched);
		if (overlap > 0 && !this.#shown.startsWith(text.slice(0, overlap), this.#matched)) {
			this.settle();
			this.add(text);
			return;
		}
		const fresh = text.slice(overlap);
		this.#matched += text.length;
		this.#shown += fresh;
		if (fresh) this.#emit({type: 'text', text: fresh});
	}

	/** Withdraws whatever an earlier attempt showed beyond this one. */
	settle(): void {
		if (this.#matched === this.#shown.length) return;
		this.#shown = this.#shown.slice(0, this.#matched);
		this.#emit({type: 'restart'});
		if (this.#shown) this.#emit({type: 'text', text: this.#shown});
	}

	withdraw(): void {
		this.startAttempt();
		this.settle();
	}

	get text(): string {
		return this.#shown;
	}
}

const maxRetries = 5;
const firstDelayMs = 500;
const maxWaitMs = 120_000;

export async function withRetries<T>(attempt: () => Promise<T>, signal: AbortSignal, emit: Listener): Promise<T> {
	for (let retries = 0; ; retries++) {
		try {
			return await attempt();
		} catch (error) {
			signal.throwIfAborted();
			if (!(error instanceof ModelError) || error.kind !== 'retryable') throw error;
			if (retries === maxRetries)
				throw new ModelError('final', `${error.message} Gave up after ${retries + 1} tries.`, error.fault);
			const delayMs = Math.round(error.retryAfterMs ?? firstDelayMs * 2 ** retries * (0.75 + Math.random() / 4));
			if (delayMs > maxWaitMs) {
				throw new ModelError(
					'final',
					`${error.message} It asks for a wait of ${Math.ceil(delayMs / 60_000)} minutes; try again then.`,
					error.fault,
				);
			}
			emit({type: 'retry', reason: error.message, attempt: retries + 1, delayMs});
			await sleep(delayMs, undefined, {signal});
		}
	}
}

export type Question = ModelRequest & {toolCalls: CallFormat; facts: ModelFacts; isTool: IsTool; emit: Listener};

export type Response = {message: AnswerMessage; cutOff: boolean; usage?: Usage};

const cutOffProblem = 'This call was not run, because the answer hit the output limit. Do it in smaller pieces.';

function requestOf({system, messages, tools, signal, maxOutput}: Question, callsAsText: boolean): ModelRequest {
	if (!callsAsText) return {system, messages, tools, signal, maxOutput};
	const lesson = tools.length > 0 ? `\n\n${toolPrompt(tools)}` : '';
	return {system: system + lesson, messages: asPlainMessages(messages), tools: [], signal, maxOutput};
}

/** Left free, a small model describes a change instead of making it, or repeats one call for ever. */
async function guideFor(model: Model, {toolCalls, facts, tools}: Question): Promise<Model | undefined> {
	if (!isSmall(facts) || !facts.constrains || toolCalls === 'native' || tools.length === 0) return undefined;
	const {isConstrainable, guided} = await import('./textCalls/guidance.ts');
	return tools.every(isConstrainable) ? guided(model) : undefined;
}

/** Gets one complete answer: streamed as events, retried if need be, with its calls found in either form. */
export async function askModel(model: Model, question: Question): Promise<Response> {
	const {toolCalls, facts, isTool, emit, signal} = question;
	const guide = await guideFor(model, question);
	const callsAsText =
		guide !== undefined || toolCalls === 'text' || (toolCalls === 'auto' && facts.nativeTools === false);
	const request = requestOf(question, callsAsText && !guide);
	const shown = new ShownText(emit);

	async function attempt(): Promise<Response> {
		shown.startAttempt();
		let reasoning = '';
		function onReasoning(text: string): void {
			reasoning += text;
			emit({type: 'reasoning', text});
		}
		const reader = new AnswerReader(
			{isTool: question.tools.length > 0 ? isTool : undefined, taught: callsAsText},
			{onText: text => shown.add(text), onReasoning, onWithdraw: () => shown.withdraw()},
		);
		const reply = await (guide ?? model).stream(request, ({type, text}) =>
			type === 'text' ? reader.push(text) : onReasoning(text),
		);
		const {text, calls: written} = reader.end();
		shown.settle();
		const calls = (reply.calls.length > 0 ? reply.calls : written).map(({id, name, arguments: args, problem}) => ({
			id,
			name,
			arguments: args,
			problem: reply.cutOff ? cutOffProblem : problem,
		}));
		const replay = reply.replay === undefined ? undefined : {source: model.source ?? model.name, data: reply.replay};
		return {
			message: {role: 'assistant', text, calls, reasoning: reasoning || undefined, replay},
			cutOff: reply.cutOff,
			usage: reply.usage,
		};
	}

	try {
		return await withRetries(attempt, signal, emit);
	} catch (error) {
		if (!(error instanceof ModelError) || error.kind !== 'no_tools' || toolCalls !== 'auto' || callsAsText) throw error;
		facts.nativeTools = false;
		shown.withdraw();
		return askModel(model, question);
	}
}
