import type {Listener} from '../protocol/events.ts';
import type {AnswerMessage, Usage} from '../protocol/messages.ts';
import type {CallFormat} from '../settings/schema.ts';
import type {Model, ModelFacts, ModelRequest} from './model.ts';
import {withRetries} from './retry.ts';
import {ShownText} from './shownText.ts';
import type {IsTool} from './text/jsonCalls.ts';
import {asPlainMessages, teachActions} from './text/protocol.ts';
import {AnswerReader} from './text/reader.ts';

export type Question = ModelRequest & {toolCalls: CallFormat; facts: ModelFacts; isTool: IsTool; emit: Listener};

export type Response = {message: AnswerMessage; cutOff: boolean; usage?: Usage};

const cutOffProblem = 'This call was not run, because the answer hit the output limit. Do it in smaller pieces.';

function requestOf({system, messages, tools, signal, maxOutput}: Question, callsAsText: boolean): ModelRequest {
	if (!callsAsText) return {system, messages, tools, signal, maxOutput};
	const lesson = tools.length > 0 ? `\n\n${teachActions(tools)}` : '';
	return {system: system + lesson, messages: asPlainMessages(messages), tools: [], signal};
}

/** Gets one complete answer: streamed as events, retried if need be, with its calls found in either form. */
export async function askModel(model: Model, question: Question): Promise<Response> {
	const {toolCalls, facts, isTool, emit, signal} = question;
	const callsAsText = toolCalls === 'text' || (toolCalls === 'auto' && facts.nativeTools === false);
	const request = requestOf(question, callsAsText);
	const shown = new ShownText(emit);

	async function attempt(): Promise<Response> {
		shown.startAttempt();
		let reasoning = '';
		const reader = new AnswerReader({isTool, taught: callsAsText}, text => shown.add(text));
		const reply = await model.stream(request, delta => {
			if (delta.type === 'text') return reader.push(delta.text);
			reasoning += delta.text;
			emit(delta);
		});
		const {text, calls: written} = reader.end();
		shown.settle();
		const calls = (reply.calls.length > 0 ? reply.calls : written).map(({id, name, arguments: args, problem}) => ({
			id,
			name,
			arguments: args,
			problem: reply.cutOff ? cutOffProblem : problem,
		}));
		const replay = reply.replay === undefined ? undefined : {source: model.name, data: reply.replay};
		return {
			message: {role: 'assistant', text, calls, reasoning: reasoning || undefined, replay},
			cutOff: reply.cutOff,
			usage: reply.usage,
		};
	}

	return withRetries(attempt, signal, emit);
}
