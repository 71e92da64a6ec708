import {type AnswerMessage, fullText, type Message} from '../../protocol/messages.ts';
import type {Quirks} from '../../settings/providers.ts';
import {type Endpoint, nameOf} from '../endpoint.ts';
import type {ModelRequest} from '../model.ts';
import {argumentsOf, dataUrl, functionsOf, historyFor} from './history.ts';

/** What goes back with an answer, to the model that gave it. */
export type ChatReplay = {
	/** The field that the answer's reasoning came in. */
	field?: string;
	/** OpenRouter's `reasoning_details`. */
	details?: object[];
	/** Each call's `extra_content`, which holds Gemini's signatures. */
	extras?: unknown[];
	/** Ids that the server made, and that others would refuse. */
	ownIds?: string[];
};

export const validChatId = ({shortIds}: Quirks) => (shortIds ? /^[A-Za-z0-9]{9}$/ : /^[\w-]{1,40}$/);

const unsigned = {google: {thought_signature: 'skip_thought_signature_validator'}};

function reasoningOf({reasoning = ''}: AnswerMessage, {field, details}: ChatReplay, {reasoningBack}: Quirks): object {
	if (reasoningBack === 'never') return {};
	if (reasoningBack === 'always') return {reasoning_content: field ? reasoning : ''};
	if (details) return {reasoning_details: details};
	return field && reasoning ? {[field]: reasoning} : {};
}

function answerOf(message: AnswerMessage, quirks: Quirks): object {
	const replay = (message.replay?.data ?? {}) as ChatReplay;
	const calls = message.calls.map((call, index) => ({
		id: call.id,
		type: 'function',
		function: {name: call.name, arguments: JSON.stringify(argumentsOf(call))},
		extra_content: replay.extras?.[index] ?? (quirks.signedCalls && index === 0 ? unsigned : undefined),
	}));
	return {
		role: 'assistant',
		content: message.text,
		...reasoningOf(message, replay, quirks),
		tool_calls: calls.length > 0 ? calls : undefined,
	};
}

function toWire(message: Message, before: Message | undefined, quirks: Quirks): object[] {
	if (message.role === 'assistant') return [answerOf(message, quirks)];
	if (message.role === 'tool') return [{role: 'tool', tool_call_id: message.callId, content: message.text}];
	const text = fullText(message);
	const images = (message.images ?? []).map(image => ({type: 'image_url', image_url: {url: dataUrl(image)}}));
	const user = {role: 'user', content: images.length > 0 ? [{type: 'text', text}, ...images] : text};
	return quirks.answerAfterResults && before?.role === 'tool' ? [{role: 'assistant', content: 'Noted.'}, user] : [user];
}

export function chatRequest(endpoint: Endpoint, {system, messages, tools, maxOutput, schema}: ModelRequest): object {
	const {model, quirks} = endpoint;
	const history = historyFor(nameOf(endpoint), messages, validChatId(quirks));
	return {
		model,
		messages: [
			{role: 'system', content: system},
			...history.flatMap((message, index) => toWire(message, history[index - 1], quirks)),
		],
		tools: functionsOf(tools, quirks)?.map(spec => ({type: 'function', function: spec})),
		stream: true,
		stream_options: {include_usage: true},
		[quirks.completionCap ? 'max_completion_tokens' : 'max_tokens']: maxOutput,
		response_format: schema && {type: 'json_schema', json_schema: {name: 'answer', schema}},
		...quirks.extraBody,
	};
}
