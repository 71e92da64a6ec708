import type * as Anthropic from '@anthropic-ai/sdk/resources/messages/messages';
import {type Call, fullText, type Image, type Message, newId, parseArguments, type Usage} from '../../base/messages.ts';
import {type Endpoint, nameOf} from '../endpoint.ts';
import {declined, endedEarly, serverFailure} from '../failures.ts';
import {sendTo, urlFor, withoutRefusedFields} from '../http.ts';
import type {Delta, ModelRequest, Reply} from '../model.ts';
import {type Received, readEvents} from './eventStream.ts';
import {AnswerMeter} from './limits.ts';
import {answerParts, type Layout, prepareHistory, prepareTools, toReplay, validBlockId} from './prepare.ts';

type Sealed = Anthropic.ThinkingBlockParam | Anthropic.RedactedThinkingBlockParam;
/** A block as it grows. A call's arguments come as pieces of JSON. */
type Block = Received<Anthropic.ContentBlock | Anthropic.RawContentBlockDelta>;
/** An answer may also come whole. */
type StreamEvent = Received<Anthropic.RawMessageStreamEvent | Anthropic.Message>;
type TokenCounts = Received<Anthropic.Usage>;

/** The version that the SDK's types describe. */
const apiVersion = '2026-10-21';

/** The format requires a cap. Every current Claude model can write this much. */
const defaultCap = 32_000;
const maxCap = 64_000;

function toImageBlock({mediaType, base64}: Image): Anthropic.ImageBlockParam {
	const media_type = mediaType as Anthropic.Base64ImageSource['media_type'];
	return {type: 'image', source: {type: 'base64', media_type, data: base64}};
}

function toBlocks(message: Message): Anthropic.ContentBlockParam[] {
	if (message.role === 'tool') {
		const is_error = message.status !== 'done' || undefined;
		return [{type: 'tool_result', tool_use_id: message.callId, content: message.text || '(nothing)', is_error}];
	}
	if (message.role === 'user') {
		const images = (message.images ?? []).map(toImageBlock);
		const text = fullText(message);
		return text.trim() ? [...images, {type: 'text', text}] : images;
	}
	return answerParts<Sealed>('messages', message).map(part => {
		if ('sealed' in part) return part.sealed;
		if ('text' in part) return {type: 'text', text: part.text};
		return {type: 'tool_use', id: part.call.id, name: part.call.name, input: parseArguments(part.call)};
	});
}

function buildRequest(endpoint: Endpoint, request: ModelRequest): Anthropic.MessageCreateParamsStreaming {
	const {system, tools, maxOutput} = request;
	const {model, quirks, outputLimit = defaultCap} = endpoint;
	const messages: Array<{role: 'user' | 'assistant'; content: Anthropic.ContentBlockParam[]}> = [];
	for (const message of prepareHistory(nameOf(endpoint), request.messages, validBlockId)) {
		const role = message.role === 'assistant' ? 'assistant' : 'user';
		if (messages.at(-1)?.role !== role) messages.push({role, content: []});
		messages.at(-1)?.content.push(...toBlocks(message));
	}
	const cache_control = quirks.omit?.includes('cache_control') ? undefined : ({type: 'ephemeral'} as const);
	return {
		model,
		max_tokens: Math.min(maxOutput ?? maxCap, outputLimit),
		// One mark keeps the tools and instructions for other conversations; the top-level one follows the last message.
		system: system ? [{type: 'text', text: system, cache_control}] : undefined,
		cache_control,
		tools: prepareTools(tools, quirks)?.map(({parameters, ...tool}) => ({
			...tool,
			input_schema: {...parameters, type: 'object'},
		})),
		messages,
		stream: true,
	};
}

function requestHeaders({key}: Endpoint): Record<string, string> {
	// Anthropic's SDK sends the key as a Bearer value. Servers that imitate the API read `x-api-key`.
	const credentials = key && {authorization: `Bearer ${key}`, 'x-api-key': key};
	return {accept: 'application/json', 'anthropic-version': apiVersion, ...credentials};
}

function toUsage(counts: TokenCounts): Usage {
	const cached = counts.cache_read_input_tokens ?? 0;
	const written = counts.cache_creation_input_tokens ?? 0;
	const input = (counts.input_tokens ?? 0) + cached + written;
	return {input, output: counts.output_tokens ?? 0, cached, cacheWritten: written || undefined};
}

function toLayout(block: Block): Layout<Block> {
	if (block.type === 'tool_use') return [{call: true}];
	if (block.type === 'text') return [{text: block.text || ''}];
	return block.type === 'thinking' || block.type === 'redacted_thinking' ? [{sealed: block}] : [];
}

function toCall({id, name, input, partial_json}: Block): Call {
	return {id: id || newId(), name: name ?? 'unnamed', arguments: partial_json || JSON.stringify(input ?? {})};
}

const unfinished: Anthropic.StopReason[] = ['max_tokens', 'model_context_window_exceeded', 'pause_turn'];

export async function streamMessages(
	endpoint: Endpoint,
	request: ModelRequest,
	onDelta: (delta: Delta) => void,
): Promise<Reply> {
	const blocks = new Map<StreamEvent['index'], Block>();
	const counts: TokenCounts = {};
	const meter = new AnswerMeter(endpoint);
	let stop: Anthropic.StopReason | undefined;

	function show({text, thinking}: Pick<Block, 'text' | 'thinking'>): void {
		if (thinking) onDelta({type: 'reasoning', text: thinking});
		if (text) onDelta({type: 'text', text});
	}

	function start(index: StreamEvent['index'], block: Block): void {
		meter.add('parts');
		blocks.set(index, block);
		show(block);
	}

	function grow(block: Block, delta: Omit<Block, 'type'>): void {
		meter.add('arguments', delta.partial_json?.length ?? 0);
		meter.add('reasoning', delta.signature?.length ?? 0);
		for (const field of ['text', 'thinking', 'signature', 'partial_json'] as const) {
			if (delta[field]) block[field] = (block[field] ?? '') + delta[field];
		}
		show(delta);
	}

	const response = await sendTo(endpoint, urlFor(endpoint, 'messages'), {
		headers: requestHeaders(endpoint),
		body: JSON.stringify(withoutRefusedFields(buildRequest(endpoint, request), endpoint)),
		signal: request.signal,
	});
	const finished = await readEvents(endpoint, response, (event: StreamEvent) => {
		const {type, index, content_block, delta} = event;
		if (content_block) start(index, content_block);
		if (type === 'content_block_delta' && delta) grow(blocks.get(index) ?? {}, delta);
		if (type === 'message') for (const [position, block] of (event.content ?? []).entries()) start(position, block);
		// A later event has null for the counts that it leaves as they are.
		for (const [name, count] of Object.entries(event.usage ?? event.message?.usage ?? {})) {
			if (typeof count === 'number') Object.assign(counts, {[name]: count});
		}
		stop = delta?.stop_reason ?? event.stop_reason ?? stop;
		return type === 'message_stop';
	});
	if (!finished && !stop) throw endedEarly(endpoint);
	if (stop === 'refusal') throw declined(endpoint, 'the model declined');
	// Such an answer is to be thrown away, with its calls.
	if (stop === 'schema_enforcement_failed') throw serverFailure(endpoint, `the answer stopped with "${stop}"`);
	const content = [...blocks.values()];
	return {
		calls: content.filter(block => block.type === 'tool_use').map(toCall),
		cutOff: unfinished.some(reason => reason === stop),
		usage: 'output_tokens' in counts ? toUsage(counts) : undefined,
		replay: toReplay('messages', content.flatMap(toLayout)),
	};
}
