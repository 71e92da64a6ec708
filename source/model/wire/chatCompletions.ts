import {fullText, type Message, type Usage} from '../../protocol/messages.ts';
import type {Endpoint} from '../endpoint.ts';
import {endedEarly, serverFailure} from '../failures.ts';
import type {Delta, ModelRequest, Reply} from '../model.ts';
import {type CallFragment, CallFragments} from './callFragments.ts';
import {readEvents} from './eventStream.ts';
import {argumentsOf} from './history.ts';
import {post} from './openaiClient.ts';

type WireUsage = {prompt_tokens?: number; completion_tokens?: number; prompt_tokens_details?: {cached_tokens?: number}};
type WireDelta = {content?: string | null; tool_calls?: CallFragment[]};
type Chunk = {choices?: Array<{delta?: WireDelta; message?: WireDelta; finish_reason?: string}>; usage?: WireUsage};

function toWire(message: Message): object {
	switch (message.role) {
		case 'user':
			return {role: 'user', content: fullText(message)};
		case 'tool':
			return {role: 'tool', tool_call_id: message.callId, content: message.text};
		case 'assistant': {
			const calls = message.calls.map(call => ({
				id: call.id,
				type: 'function',
				function: {name: call.name, arguments: JSON.stringify(argumentsOf(call))},
			}));
			return {role: 'assistant', content: message.text, tool_calls: calls.length > 0 ? calls : undefined};
		}
	}
}

function usageOf(usage: WireUsage): Usage {
	return {
		input: usage.prompt_tokens ?? 0,
		output: usage.completion_tokens ?? 0,
		cached: usage.prompt_tokens_details?.cached_tokens ?? 0,
	};
}

export async function streamChatCompletions(
	endpoint: Endpoint,
	request: ModelRequest,
	onDelta: (delta: Delta) => void,
): Promise<Reply> {
	const tools = request.tools.map(({name, description, parameters}) => ({
		type: 'function',
		function: {name, description, parameters},
	}));
	const body = {
		model: endpoint.model,
		messages: [{role: 'system', content: request.system}, ...request.messages.map(toWire)],
		tools: tools.length > 0 ? tools : undefined,
		stream: true,
		stream_options: {include_usage: true},
	};
	const fragments = new CallFragments();
	let finish: string | undefined;
	let usage: Usage | undefined;
	const finished = await readEvents(
		endpoint,
		await post(endpoint, '/chat/completions', body, request.signal),
		(chunk: Chunk) => {
			const choice = chunk.choices?.[0];
			const delta = choice?.delta ?? choice?.message;
			if (delta?.content) onDelta({type: 'text', text: delta.content});
			for (const fragment of delta?.tool_calls ?? []) fragments.add(fragment);
			if (chunk.usage) usage = usageOf(chunk.usage);
			finish = choice?.finish_reason || finish;
		},
	);
	if (!finished && !finish) throw endedEarly(endpoint);
	if (finish === 'error') throw serverFailure(endpoint, `the answer stopped with "${finish}"`);
	return {calls: fragments.finish(), cutOff: finish === 'length', usage};
}
