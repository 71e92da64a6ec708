import type * as OpenAI from 'openai/resources/chat/completions/completions';
import type {CompletionUsage} from 'openai/resources/completions';
import {parseOrUndefined} from '../../base/json.ts';
import {
	type AnswerMessage,
	type Call,
	fullText,
	type Message,
	newId,
	parseArguments,
	type Usage,
} from '../../base/messages.ts';
import {type Endpoint, nameOf} from '../endpoint.ts';
import {declined, endedEarly, ModelError, serverFailure} from '../failures.ts';
import {withoutRefusedFields} from '../http.ts';
import type {Delta, ModelRequest, Reply} from '../model.ts';
import type {Quirks} from '../providers.ts';
import {type Received, readEvents} from './eventStream.ts';
import {AnswerMeter} from './limits.ts';
import {callOpenAI} from './openaiClient.ts';
import {dataUrl, prepareHistory, prepareTools} from './prepare.ts';

// OpenAI's types, with what other servers add to them.

const reasoningFields = ['reasoning_content', 'reasoning', 'reasoning_text'] as const;

type ReasoningField = (typeof reasoningFields)[number];
/** OpenRouter's. */
type ReasoningDetail = Received<{type: string; index: number; text: string; summary: string}>;
type Reasoning = {[Field in ReasoningField]?: string} & {reasoning_details?: ReasoningDetail[]};
/** Gemini's signature on a call. */
type Signed = {extra_content?: unknown};
/** Mistral's content. */
type ContentPart = {text: string; thinking: ContentPart[] | string};

type AssistantParam = OpenAI.ChatCompletionAssistantMessageParam &
	Reasoning & {tool_calls?: Array<OpenAI.ChatCompletionMessageFunctionToolCall & Signed>};

type ChunkUsage = CompletionUsage & {
	prompt_cache_hit_tokens: number;
	num_cached_tokens: number;
	cost: unknown;
	/** xAI's, at ten billion to the dollar. */
	cost_in_usd_ticks: number;
};
type CallFragment = OpenAI.ChatCompletionChunk.Choice.Delta.ToolCall & Signed;
type ChunkDelta =
	OpenAI.ChatCompletionChunk.Choice.Delta | Reasoning | {content: ContentPart[]; tool_calls: CallFragment[]};
/** An answer that comes whole has a `message`. */
type Choice =
	| OpenAI.ChatCompletionChunk.Choice
	| {delta: ChunkDelta; message: ChunkDelta; finish_reason: string; usage: ChunkUsage; error: unknown};
type Chunk =
	OpenAI.ChatCompletionChunk | {choices: Choice[]; usage: ChunkUsage; x_groq: {usage: ChunkUsage; error: unknown}};

/** What goes back with an answer, to the model that gave it. */
type ChatReplay = {
	/** The field that the answer's reasoning came in. */
	field?: ReasoningField;
	details?: ReasoningDetail[];
	/** Each call's `extra_content`. */
	extras?: unknown[];
	/** Ids that the server made, and that others would refuse. */
	ownIds?: string[];
};

const validCallId = /^[\w-]{1,40}$/;
const validShortId = /^[A-Za-z0-9]{9}$/;
const unsigned = {google: {thought_signature: 'skip_thought_signature_validator'}};

function reasoningToSend(reasoning: string, {field, details}: ChatReplay, {reasoningBack}: Quirks): Reasoning {
	if (reasoningBack === 'never') return {};
	if (reasoningBack === 'always') return {reasoning_content: field ? reasoning : ''};
	if (details) return {reasoning_details: details};
	return field && reasoning ? {[field]: reasoning} : {};
}

function toAssistantParam(message: AnswerMessage, quirks: Quirks): AssistantParam {
	const replay = (message.replay?.data ?? {}) as ChatReplay;
	const calls = message.calls.map((call, index) => ({
		id: call.id,
		type: 'function' as const,
		function: {name: call.name, arguments: JSON.stringify(parseArguments(call))},
		extra_content: replay.extras?.[index] ?? (quirks.signedCalls && index === 0 ? unsigned : undefined),
	}));
	return {
		role: 'assistant',
		content: message.text,
		...reasoningToSend(message.reasoning ?? '', replay, quirks),
		tool_calls: calls.length > 0 ? calls : undefined,
	};
}

function toParams(message: Message, before: Message | undefined, quirks: Quirks): OpenAI.ChatCompletionMessageParam[] {
	if (message.role === 'assistant') return [toAssistantParam(message, quirks)];
	if (message.role === 'tool') return [{role: 'tool', tool_call_id: message.callId, content: message.text}];
	const text = fullText(message);
	const images = (message.images ?? []).map(image => ({type: 'image_url' as const, image_url: {url: dataUrl(image)}}));
	const user: OpenAI.ChatCompletionUserMessageParam = {
		role: 'user',
		content: images.length > 0 ? [{type: 'text', text}, ...images] : text,
	};
	return quirks.answerAfterResults && before?.role === 'tool' ? [{role: 'assistant', content: 'Noted.'}, user] : [user];
}

function buildRequest(endpoint: Endpoint, request: ModelRequest): OpenAI.ChatCompletionCreateParamsStreaming {
	const {system, messages, tools, maxOutput, temperature} = request;
	const {model, quirks} = endpoint;
	const history = prepareHistory(nameOf(endpoint), messages, quirks.shortIds ? validShortId : validCallId);
	return {
		model,
		messages: [
			{role: 'system', content: system},
			...history.flatMap((message, index) => toParams(message, history[index - 1], quirks)),
		],
		tools: prepareTools(tools, quirks)?.map(tool => ({type: 'function', function: tool})),
		stream: true,
		stream_options: {include_usage: true},
		...(quirks.completionCap ? {max_completion_tokens: maxOutput} : {max_tokens: maxOutput}),
		temperature,
		...quirks.extraBody,
	};
}

type Draft = {id?: string; name: string; arguments: string; extra?: unknown};

const isComplete = (json: string) => json.endsWith('}') && parseOrUndefined(json) !== undefined;

/** Joins streamed pieces into calls, whichever of `index`, `id` and `name` a server omits or repeats. */
class CallFragments {
	readonly #drafts: Draft[] = [];
	readonly #byIndex = new Map<number, Draft>();
	readonly #meter: AnswerMeter;

	constructor(meter: AnswerMeter) {
		this.#meter = meter;
	}

	add(fragment: Received<CallFragment>): void {
		const id = fragment.id && fragment.id !== 'null' ? fragment.id : undefined;
		const name = fragment.function?.name ?? '';
		// Some servers send an object.
		const given: unknown = fragment.function?.arguments ?? '';
		const piece = typeof given === 'string' ? given : JSON.stringify(given);
		this.#meter.add('arguments', name.length + piece.length);
		const draft = this.#draftFor(fragment.index ?? undefined, id, name, piece);
		draft.id ??= id;
		draft.extra ??= fragment.extra_content;
		// A name may be sent again whole, or in pieces.
		draft.name = name.startsWith(draft.name) ? name : draft.name + name;
		draft.arguments += piece;
	}

	finish(): Array<Call & {extra?: unknown}> {
		const used = new Set<string>();
		return this.#drafts
			.filter(draft => draft.name || draft.arguments)
			.map(draft => {
				const id = draft.id && !used.has(draft.id) ? draft.id : newId();
				used.add(id);
				return {...draft, id, name: draft.name.split('<')[0]?.trim() || 'unnamed'};
			});
	}

	#draftFor(index: number | undefined, id: string | undefined, name: string, piece: string): Draft {
		const open =
			index === undefined
				? ((id ? this.#drafts.find(draft => draft.id === id) : undefined) ?? this.#drafts.at(-1))
				: this.#byIndex.get(index);
		const hasNewId = id && open?.id && id !== open.id && name;
		const startsOver = name && piece.startsWith('{') && open && isComplete(open.arguments);
		if (open && !hasNewId && !startsOver) return open;
		this.#meter.add('parts');
		const draft: Draft = {name: '', arguments: ''};
		this.#drafts.push(draft);
		if (index !== undefined) this.#byIndex.set(index, draft);
		return draft;
	}
}

function toUsage(usage: Received<ChunkUsage>): Usage {
	const {prompt_tokens_details: details, cost_in_usd_ticks: ticks} = usage;
	const input = usage.prompt_tokens ?? 0;
	return {
		input,
		// xAI counts reasoning only in the total.
		output: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - input),
		cached: details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.num_cached_tokens ?? 0,
		cacheWritten: details?.cache_write_tokens || undefined,
		cost: typeof usage.cost === 'number' ? usage.cost : typeof ticks === 'number' ? ticks / 1e10 : undefined,
	};
}

function* toDeltas(content: Received<ChunkDelta>['content'], type: Delta['type'] = 'text'): Generator<Delta> {
	if (Array.isArray(content)) {
		for (const part of content) yield* part.thinking ? toDeltas(part.thinking, 'reasoning') : toDeltas(part.text, type);
	} else if (content) yield {type, text: content};
}

/** A signature is valid only for its block's whole text, which comes in pieces before it. */
function addDetail(details: ReasoningDetail[], piece: ReasoningDetail, meter: AnswerMeter): void {
	meter.add('reasoning', (piece.text ?? piece.summary ?? '').length);
	const open = details.findLast(({index, type}) => index === piece.index && type === piece.type);
	if (!open || piece.type === 'reasoning.encrypted') {
		meter.add('parts');
		details.push(piece);
		return;
	}
	const {text, summary, ...rest} = piece;
	if (text) open.text = (open.text ?? '') + text;
	if (summary) open.summary = (open.summary ?? '') + summary;
	Object.assign(open, Object.fromEntries(Object.entries(rest).filter(([, value]) => value)));
}

async function streamOnce(endpoint: Endpoint, request: ModelRequest, onDelta: (delta: Delta) => void): Promise<Reply> {
	const meter = new AnswerMeter(endpoint);
	const fragments = new CallFragments(meter);
	const details: ReasoningDetail[] = [];
	let field: ReasoningField | undefined;
	let finish = '';
	let usage: Received<ChunkUsage> | undefined;
	const body = withoutRefusedFields(buildRequest(endpoint, request), endpoint);
	const response = await callOpenAI(endpoint, request.signal, '/chat/completions', body);
	const finished = await readEvents(endpoint, response, (chunk: Received<Chunk>) => {
		const choice = chunk.choices?.[0];
		const error = chunk.x_groq?.error ?? choice?.error;
		if (error) throw serverFailure(endpoint, error);
		const delta = choice?.delta ?? choice?.message ?? {};
		const thinking = reasoningFields.find(name => delta[name] && typeof delta[name] === 'string');
		if (thinking) onDelta({type: 'reasoning', text: String(delta[thinking])});
		for (const piece of toDeltas(delta.content || delta.refusal)) onDelta(piece);
		for (const piece of delta.reasoning_details ?? []) addDetail(details, piece, meter);
		for (const fragment of delta.tool_calls ?? []) fragments.add(fragment);
		field ??= thinking;
		usage = chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage ?? usage;
		finish = choice?.finish_reason || finish;
	});
	if (!finished && !finish) throw endedEarly(endpoint);
	if (finish === 'content_filter') throw declined(endpoint, 'its content filter');
	if (/error|insufficient_system_resource/.test(finish))
		throw serverFailure(endpoint, `the answer stopped with "${finish}"`);
	const calls = fragments.finish();
	const ownIds = calls.map(call => call.id).filter(id => !validCallId.test(id));
	const replay: ChatReplay = {
		field,
		details: details.length > 0 ? details : undefined,
		extras: calls.some(call => call.extra) ? calls.map(call => call.extra) : undefined,
		ownIds: ownIds.length > 0 ? ownIds : undefined,
	};
	return {
		calls,
		cutOff: finish === 'length' || finish === 'model_length',
		usage: usage && toUsage(usage),
		replay: Object.values(replay).some(Boolean) ? replay : undefined,
	};
}

export async function streamChatCompletions(
	endpoint: Endpoint,
	request: ModelRequest,
	onDelta: (delta: Delta) => void,
): Promise<Reply> {
	try {
		return await streamOnce(endpoint, request, onDelta);
	} catch (error) {
		// Groq checks calls itself, and fails the request over a bad one. The model can put it right.
		if (!(error instanceof ModelError) || !error.body?.includes('"tool_use_failed"')) throw error;
		const attempt = /"failed_generation":(".*)/s.exec(error.body)?.[1] ?? '';
		const name = /(?:function=|name\W+)([\w-]{1,64})/.exec(attempt)?.[1] ?? 'unnamed';
		const problem = `This call was not run: ${error.message} Call a listed tool again, with valid arguments.`;
		return {calls: [{id: newId(), name, arguments: '{}', problem}], cutOff: false};
	}
}
