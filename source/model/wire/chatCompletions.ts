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
import type {Delta, ModelRequest, Reply} from '../model.ts';
import type {Quirks} from '../providers.ts';
import {readEvents} from './eventStream.ts';
import {dataUrl, functionsOf, historyFor} from './history.ts';
import {post} from './openaiClient.ts';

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
		function: {name: call.name, arguments: JSON.stringify(parseArguments(call))},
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

export type CallFragment = {
	index?: number | null;
	id?: string | null;
	function?: {name?: string | null; arguments?: unknown};
	extra_content?: unknown;
};

type Draft = {id?: string; name: string; arguments: string; extra?: unknown};

/** Joins streamed pieces into calls, whichever of `index`, `id` and `name` a server omits or repeats. */
export class CallFragments {
	readonly #drafts: Draft[] = [];
	readonly #byIndex = new Map<number, Draft>();

	add(fragment: CallFragment): void {
		const id = fragment.id && fragment.id !== 'null' ? fragment.id : undefined;
		const name = fragment.function?.name ?? '';
		const given = fragment.function?.arguments ?? '';
		const piece = typeof given === 'string' ? given : JSON.stringify(given);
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
		const draft: Draft = {name: '', arguments: ''};
		this.#drafts.push(draft);
		if (index !== undefined) this.#byIndex.set(index, draft);
		return draft;
	}
}

const isComplete = (json: string) => json.endsWith('}') && parseOrUndefined(json) !== undefined;

const reasoningFields = ['reasoning_content', 'reasoning', 'reasoning_text'] as const;

type WireUsage = {
	prompt_tokens?: number;
	completion_tokens?: number;
	total_tokens?: number;
	prompt_tokens_details?: {cached_tokens?: number; cache_write_tokens?: number};
	prompt_cache_hit_tokens?: number;
	num_cached_tokens?: number;
	cost?: unknown;
	/** xAI's, at ten billion to the dollar. */
	cost_in_usd_ticks?: number;
};
type Part = {type?: string; text?: string; thinking?: Part[] | string};
type Detail = {type?: string; index?: number; text?: string; summary?: string};
type WireDelta = Partial<Record<(typeof reasoningFields)[number], unknown>> & {
	content?: string | Part[] | null;
	refusal?: string | null;
	reasoning_details?: Detail[];
	tool_calls?: CallFragment[];
};
type Choice = {delta?: WireDelta; message?: WireDelta; finish_reason?: string; usage?: WireUsage; error?: unknown};
type Chunk = {choices?: Choice[]; usage?: WireUsage; x_groq?: {usage?: WireUsage; error?: unknown}};

function usageOf(usage: WireUsage): Usage {
	const {prompt_tokens: input = 0, prompt_tokens_details: details} = usage;
	return {
		input,
		// xAI counts reasoning only in the total.
		output: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - input),
		cached: details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.num_cached_tokens ?? 0,
		cacheWritten: details?.cache_write_tokens || undefined,
		cost: typeof usage.cost === 'number' ? usage.cost : usage.cost_in_usd_ticks && usage.cost_in_usd_ticks / 1e10,
	};
}

function* deltasOf(content: WireDelta['content'], type: Delta['type'] = 'text'): Generator<Delta> {
	if (Array.isArray(content)) {
		for (const part of content) yield* part.thinking ? deltasOf(part.thinking, 'reasoning') : deltasOf(part.text, type);
	} else if (content) yield {type, text: content};
}

/** A signature is valid only for its block's whole text, which comes in pieces before it. */
function addDetail(details: Detail[], piece: Detail): void {
	const open = details.findLast(({index, type}) => index === piece.index && type === piece.type);
	if (!open || piece.type === 'reasoning.encrypted') {
		details.push(piece);
		return;
	}
	const {text, summary, ...rest} = piece;
	if (text) open.text = (open.text ?? '') + text;
	if (summary) open.summary = (open.summary ?? '') + summary;
	Object.assign(open, Object.fromEntries(Object.entries(rest).filter(([, value]) => value)));
}

async function readAnswer(endpoint: Endpoint, request: ModelRequest, onDelta: (delta: Delta) => void): Promise<Reply> {
	const fragments = new CallFragments();
	const details: Detail[] = [];
	let field: string | undefined;
	let finish = '';
	let usage: WireUsage | undefined;
	const body = await post(endpoint, '/chat/completions', chatRequest(endpoint, request), request.signal);
	const finished = await readEvents(endpoint, body, (chunk: Chunk) => {
		const choice = chunk.choices?.[0];
		const error = chunk.x_groq?.error ?? choice?.error;
		if (error) throw serverFailure(endpoint, error);
		const delta = choice?.delta ?? choice?.message ?? {};
		const thinking = reasoningFields.find(name => delta[name] && typeof delta[name] === 'string');
		if (thinking) onDelta({type: 'reasoning', text: String(delta[thinking])});
		for (const piece of deltasOf(delta.content || delta.refusal)) onDelta(piece);
		for (const piece of delta.reasoning_details ?? []) addDetail(details, piece);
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
	const ownIds = calls.map(call => call.id).filter(id => !validChatId({}).test(id));
	const replay: ChatReplay = {
		field,
		details: details.length > 0 ? details : undefined,
		extras: calls.some(call => call.extra) ? calls.map(call => call.extra) : undefined,
		ownIds: ownIds.length > 0 ? ownIds : undefined,
	};
	return {
		calls,
		cutOff: finish === 'length' || finish === 'model_length',
		usage: usage && usageOf(usage),
		replay: Object.values(replay).some(Boolean) ? replay : undefined,
	};
}

export async function streamChatCompletions(
	endpoint: Endpoint,
	request: ModelRequest,
	onDelta: (delta: Delta) => void,
): Promise<Reply> {
	try {
		return await readAnswer(endpoint, request, onDelta);
	} catch (error) {
		// Groq checks calls itself, and fails the request over a bad one. The model can put it right.
		if (!(error instanceof ModelError) || !error.body?.includes('"tool_use_failed"')) throw error;
		const attempt = /"failed_generation":(".*)/s.exec(error.body)?.[1] ?? '';
		const name = /(?:function=|name\W+)([\w-]{1,64})/.exec(attempt)?.[1] ?? 'unnamed';
		const problem = `This call was not run: ${error.message} Call a listed tool again, with valid arguments.`;
		return {calls: [{id: newId(), name, arguments: '{}', problem}], cutOff: false};
	}
}
