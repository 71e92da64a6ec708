import type {IncomingMessage} from 'node:http';
import {BaseAnthropic} from '@anthropic-ai/sdk/client';
import type {APIError} from '@anthropic-ai/sdk/core/error';
import {type Call, fullText, type Message, newId, parseArguments, type Usage} from '../../base/messages.ts';
import {type Endpoint, nameOf} from '../endpoint.ts';
import {declined, endedEarly, serverFailure} from '../failures.ts';
import type {Delta, ModelRequest, Reply} from '../model.ts';
import {readEvents} from './eventStream.ts';
import {functionsOf, historyFor, type Layout, piecesOf, replayOf, validBlockId} from './history.ts';
import {postThrough, sdkOptions} from './sdk.ts';

class Client extends BaseAnthropic {
	readonly #endpoint: Endpoint;

	constructor(endpoint: Endpoint) {
		super({
			baseURL: endpoint.baseUrl,
			defaultQuery: endpoint.query,
			// Left alone, the SDK looks for credentials in the environment and on disk, and sends them to any address.
			apiKey: endpoint.key ?? 'none',
			authToken: null,
			webhookKey: null,
			openTelemetry: false,
			...sdkOptions,
		});
		// This also replaces ANTHROPIC_CUSTOM_HEADERS. Servers that imitate the API read `x-api-key`.
		const defaultHeaders = endpoint.key ? {'x-api-key': endpoint.key} : {Authorization: null, 'x-api-key': null};
		Object.assign((this as unknown as {_options: object})._options, {defaultHeaders});
		this.#endpoint = endpoint;
	}

	protected override makeStatusError(
		status: number,
		body: object,
		text: string | undefined,
		headers: Headers,
	): APIError {
		return serverFailure(this.#endpoint, body ?? text, status, headers) as unknown as APIError;
	}
}

export function postMessages(endpoint: Endpoint, body: object, signal: AbortSignal): Promise<IncomingMessage> {
	return postThrough(new Client(endpoint), endpoint, {path: '/messages', body, signal});
}

type Growth = {text?: string; thinking?: string; signature?: string; partial_json?: string};
type Block = Growth & {type?: string; id?: string; name?: string; input?: unknown};
type WireUsage = Record<string, unknown>;
type WireEvent = {
	type?: string;
	index?: number;
	content_block?: Block;
	delta?: Growth & {stop_reason?: string};
	message?: {usage?: WireUsage};
	usage?: WireUsage;
	/** In an answer that came whole. */
	content?: Block[];
	stop_reason?: string;
};

/** The format requires a cap. Every current Claude model can write this much. */
const usualCap = 32_000;
const maxCap = 64_000;

function blocksOf(message: Message): object[] {
	if (message.role === 'tool') {
		const failed = message.status !== 'done';
		return [
			{
				type: 'tool_result',
				tool_use_id: message.callId,
				content: message.text || '(nothing)',
				is_error: failed || undefined,
			},
		];
	}
	if (message.role === 'user') {
		const images = (message.images ?? []).map(({mediaType, base64}) => ({
			type: 'image',
			source: {type: 'base64', media_type: mediaType, data: base64},
		}));
		const text = fullText(message);
		return text.trim() ? [...images, {type: 'text', text}] : images;
	}
	return piecesOf('messages', message).map(piece => {
		if ('sealed' in piece) return piece.sealed;
		if ('text' in piece) return {type: 'text', text: piece.text};
		return {type: 'tool_use', id: piece.call.id, name: piece.call.name, input: parseArguments(piece.call)};
	});
}

function bodyOf(endpoint: Endpoint, {system, messages, tools, maxOutput}: ModelRequest): object {
	const turns: Array<{role: string; content: object[]}> = [];
	for (const message of historyFor(nameOf(endpoint), messages, validBlockId)) {
		const role = message.role === 'assistant' ? 'assistant' : 'user';
		if (turns.at(-1)?.role !== role) turns.push({role, content: []});
		turns.at(-1)?.content.push(...blocksOf(message));
	}
	const cache_control = endpoint.quirks.omit?.includes('cache_control') ? undefined : {type: 'ephemeral'};
	return {
		model: endpoint.model,
		max_tokens: Math.min(maxOutput ?? maxCap, endpoint.outputLimit ?? usualCap),
		// One mark keeps the tools and instructions for other conversations; the top-level one follows the last message.
		system: system ? [{type: 'text', text: system, cache_control}] : undefined,
		cache_control,
		tools: functionsOf(tools, endpoint.quirks)?.map(({parameters, ...spec}) => ({...spec, input_schema: parameters})),
		messages: turns,
		stream: true,
	};
}

function usageOf(counts: Record<string, number>): Usage {
	const {
		input_tokens = 0,
		output_tokens = 0,
		cache_read_input_tokens: cached = 0,
		cache_creation_input_tokens: written = 0,
	} = counts;
	return {input: input_tokens + cached + written, output: output_tokens, cached, cacheWritten: written || undefined};
}

function layoutOf(block: Block): Layout {
	if (block.type === 'tool_use') return [{call: true}];
	if (block.type === 'text') return [{text: block.text || ''}];
	return block.type === 'thinking' || block.type === 'redacted_thinking' ? [{sealed: block}] : [];
}

function callOf({id, name, input, partial_json}: Block): Call {
	return {id: id || newId(), name: name ?? 'unnamed', arguments: partial_json || JSON.stringify(input ?? {})};
}

export async function streamMessages(
	endpoint: Endpoint,
	request: ModelRequest,
	onDelta: (delta: Delta) => void,
): Promise<Reply> {
	const blocks = new Map<number | undefined, Block>();
	const counts: Record<string, number> = {};
	let stop: string | undefined;

	function show({text, thinking}: Growth): void {
		if (thinking) onDelta({type: 'reasoning', text: thinking});
		if (text) onDelta({type: 'text', text});
	}

	function start(index: number | undefined, block: Block): void {
		blocks.set(index, block);
		show(block);
	}

	function grow(block: Block, delta: Growth): void {
		for (const field of ['text', 'thinking', 'signature', 'partial_json'] as const) {
			if (delta[field]) block[field] = (block[field] ?? '') + delta[field];
		}
		show(delta);
	}

	const body = await postMessages(endpoint, bodyOf(endpoint, request), request.signal);
	const finished = await readEvents(endpoint, body, (event: WireEvent) => {
		const {type, index, content_block, delta} = event;
		if (content_block) start(index, content_block);
		if (type === 'content_block_delta' && delta) grow(blocks.get(index) ?? {}, delta);
		if (type === 'message') for (const [position, block] of (event.content ?? []).entries()) start(position, block);
		for (const [name, count] of Object.entries(event.usage ?? event.message?.usage ?? {})) {
			if (typeof count === 'number') counts[name] = count;
		}
		stop = delta?.stop_reason ?? event.stop_reason ?? stop;
		return type === 'message_stop';
	});
	if (!finished && !stop) throw endedEarly(endpoint);
	if (stop === 'refusal') throw declined(endpoint, 'the model declined');
	const content = [...blocks.values()];
	return {
		calls: content.filter(block => block.type === 'tool_use').map(callOf),
		cutOff: stop === 'max_tokens' || stop === 'model_context_window_exceeded',
		usage: 'output_tokens' in counts ? usageOf(counts) : undefined,
		replay: replayOf('messages', content.flatMap(layoutOf)),
	};
}
