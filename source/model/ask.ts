import type {Listener} from '../protocol/events.ts';
import type {AnswerMessage, Usage} from '../protocol/messages.ts';
import type {CallFormat} from '../settings/schema.ts';
import {ModelError} from './failures.ts';
import {isSmall, type Model, type ModelFacts, type ModelRequest} from './model.ts';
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
	return {system: system + lesson, messages: asPlainMessages(messages), tools: [], signal, maxOutput};
}

/** Left free, a small model describes a change instead of making it, or repeats one call for ever. */
async function guideFor(model: Model, {toolCalls, facts, tools}: Question): Promise<Model | undefined> {
	if (!isSmall(facts) || !facts.constrains || toolCalls === 'native' || tools.length === 0) return undefined;
	const {canBeHeld, guided} = await import('./text/guidance.ts');
	return tools.every(canBeHeld) ? guided(model) : undefined;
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
