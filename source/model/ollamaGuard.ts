import {fullText, type Message, parseArguments, type Usage} from '../base/messages.ts';
import {tokenCount} from './discovery/servers.ts';
import {type Endpoint, nameOf} from './endpoint.ts';
import {ModelError, overflow} from './failures.ts';
import {fetchJson} from './http.ts';
import type {ModelRequest} from './model.ts';
import {prepareHistory, prepareTools} from './wire/prepare.ts';

const maxPromptMs = 60 * 60_000;
const minAnswerTokens = 64;
const tokensPerMessage = 16;

type OllamaMessage = {
	role: Message['role'];
	content: string;
	images?: string[];
	thinking?: string;
	tool_calls?: Array<{id: string; function: {name: string; arguments: Record<string, unknown>}}>;
	tool_name?: string;
	tool_call_id?: string;
};

function toOllamaMessages(endpoint: Endpoint, messages: readonly Message[]): OllamaMessage[] {
	return prepareHistory(nameOf(endpoint), messages).map(message => {
		if (message.role === 'user')
			return {role: 'user', content: fullText(message), images: message.images?.map(image => image.base64)};
		if (message.role === 'tool')
			return {role: 'tool', content: message.text, tool_name: message.name, tool_call_id: message.callId};
		const calls = message.calls.map(call => ({
			id: call.id,
			function: {name: call.name, arguments: parseArguments(call)},
		}));
		return {role: 'assistant', content: message.text, thinking: message.replay && message.reasoning, tool_calls: calls};
	});
}

const preambleText = ({system, tools}: ModelRequest) => system + JSON.stringify(tools);

/** No tokenizer makes more tokens than there are bytes. */
const maxTokens = (parts: readonly unknown[]) =>
	Buffer.byteLength(JSON.stringify(parts)) + parts.length * tokensPerMessage;

/**
 * Ollama's compatible APIs cut a prompt that is too long, and shift one out while answering, without a word.
 * Its own API can refuse instead. So a prompt that might not fit is put there first, for one token; the real
 * request then finds it in Ollama's cache.
 */
export class OllamaGuard {
	readonly #endpoint: Endpoint;
	#last?: {preamble: string; messages: Message[]; tokens: number};

	constructor(endpoint: Endpoint) {
		this.#endpoint = endpoint;
	}

	/** The tokens left for the answer. Rejects with an overflow when there are next to none. */
	async roomFor(request: ModelRequest, window: number): Promise<number | undefined> {
		const bound = this.#bound(request);
		if (bound <= window / 2) return window - bound;
		const tokens = await this.#count(request, window);
		if (tokens === undefined) return undefined;
		if (tokens > window - minAnswerTokens) throw overflow(`Ollama holds ${window} tokens`, window);
		return window - tokens;
	}

	measured(request: ModelRequest, usage?: Usage): void {
		this.#last = usage?.input
			? {preamble: preambleText(request), messages: [...request.messages], tokens: usage.input}
			: undefined;
	}

	#bound(request: ModelRequest): number {
		const last = this.#last;
		const preamble = preambleText(request);
		const sent = (messages: readonly Message[]) => toOllamaMessages(this.#endpoint, messages);
		const grew =
			last?.preamble === preamble && last.messages.every((message, index) => message === request.messages[index]);
		if (last && grew) return last.tokens + maxTokens(sent(request.messages.slice(last.messages.length)));
		return maxTokens([preamble, ...sent(request.messages)]);
	}

	async #count(request: ModelRequest, window: number): Promise<number | undefined> {
		const {signal} = request;
		const endpoint = this.#endpoint;
		const body = {
			model: endpoint.model,
			messages: [{role: 'system', content: request.system}, ...toOllamaMessages(endpoint, request.messages)],
			tools: prepareTools(request.tools, endpoint.quirks)?.map(spec => ({type: 'function', function: spec})),
			stream: false,
			truncate: false,
			options: {num_predict: 1},
		};
		try {
			const counted = await fetchJson<{prompt_eval_count?: number}>(endpoint, '../api/chat', {
				signal,
				body,
				timeoutMs: maxPromptMs,
			});
			return tokenCount(counted?.prompt_eval_count);
		} catch (error) {
			signal.throwIfAborted();
			// Any other failure is for the real request to report.
			return error instanceof ModelError && error.kind === 'overflow' && error.body ? window : undefined;
		}
	}
}
