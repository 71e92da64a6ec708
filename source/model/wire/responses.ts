import {type Call, fullText, type Message, newId, parseArguments, type Usage} from '../../base/messages.ts';
import {type Endpoint, nameOf} from '../endpoint.ts';
import {declined, endedEarly, serverFailure} from '../failures.ts';
import type {Delta, ModelRequest, Reply} from '../model.ts';
import {readEvents} from './eventStream.ts';
import {dataUrl, functionsOf, historyFor, type Layout, piecesOf, replayOf, validBlockId} from './history.ts';
import {post} from './openaiClient.ts';

type Item = {
	type?: string;
	id?: string;
	call_id?: string;
	name?: string;
	arguments?: string;
	phase?: string;
	content?: Array<{text?: string; refusal?: string}>;
	summary?: unknown[];
	encrypted_content?: string;
};
type WireUsage = {
	input_tokens?: number;
	output_tokens?: number;
	input_tokens_details?: {cached_tokens?: number; cache_write_tokens?: number};
};
type Outcome = {output?: Item[]; usage?: WireUsage; error?: unknown; incomplete_details?: {reason?: string}};
type WireEvent = Outcome & {type?: string; object?: string; delta?: string; item?: Item; response?: Outcome};

// OpenAI refuses a smaller cap.
const minCap = 16;

function itemsOf(message: Message): object[] {
	if (message.role === 'tool') return [{type: 'function_call_output', call_id: message.callId, output: message.text}];
	if (message.role === 'user') {
		const images = (message.images ?? []).map(image => ({
			type: 'input_image',
			image_url: dataUrl(image),
			detail: 'auto',
		}));
		return [{type: 'message', role: 'user', content: [{type: 'input_text', text: fullText(message)}, ...images]}];
	}
	// Messages and calls go without item ids, which would have to be found on the server.
	return piecesOf('responses', message).map(piece => {
		if ('sealed' in piece) return piece.sealed;
		if ('text' in piece)
			return {
				type: 'message',
				role: 'assistant',
				content: [{type: 'output_text', text: piece.text}],
				phase: piece.phase,
			};
		return {
			type: 'function_call',
			call_id: piece.call.id,
			name: piece.call.name,
			arguments: JSON.stringify(parseArguments(piece.call)),
		};
	});
}

function bodyOf(endpoint: Endpoint, {system, messages, tools, maxOutput}: ModelRequest): object {
	return {
		model: endpoint.model,
		instructions: system,
		input: historyFor(nameOf(endpoint), messages, validBlockId).flatMap(itemsOf),
		// Left out, `strict` would make optional arguments required.
		tools: functionsOf(tools, endpoint.quirks)?.map(spec => ({type: 'function', ...spec, strict: false})),
		max_output_tokens: maxOutput && Math.max(maxOutput, minCap),
		store: false,
		include: ['reasoning.encrypted_content'],
		stream: true,
	};
}

function usageOf({
	input_tokens: input = 0,
	output_tokens: output = 0,
	input_tokens_details: details,
}: WireUsage): Usage {
	return {input, output, cached: details?.cached_tokens ?? 0, cacheWritten: details?.cache_write_tokens || undefined};
}

const textIn = (item: Item) =>
	item.type === 'message'
		? (item.content ?? [])
				.map(part => part.text ?? part.refusal)
				.filter(text => typeof text === 'string')
				.join('')
		: '';

function layoutOf(item: Item): Layout {
	const {type, id, summary = [], content, encrypted_content, phase} = item;
	if (type === 'function_call') return [{call: true}];
	if (type === 'message') return [{text: textIn(item), phase}];
	// An id alone refers to something that was never stored.
	if (type !== 'reasoning' || !(encrypted_content || content?.length)) return [];
	return [{sealed: {type, id, summary, content: content?.length ? content : undefined, encrypted_content}}];
}

export async function streamResponses(
	endpoint: Endpoint,
	request: ModelRequest,
	onDelta: (delta: Delta) => void,
): Promise<Reply> {
	const done: Item[] = [];
	let outcome: Outcome | undefined;
	let streamedText = false;
	const body = await post(endpoint, '/responses', bodyOf(endpoint, request), request.signal);
	await readEvents(endpoint, body, (event: WireEvent) => {
		const {type = '', delta: text} = event;
		if (text && /^response\.(output_text|refusal)\.delta$/.test(type)) {
			streamedText = true;
			onDelta({type: 'text', text});
		} else if (text && /^response\.reasoning\w*\.delta$/.test(type)) onDelta({type: 'reasoning', text});
		else if (type === 'response.output_item.done' && event.item) done.push(event.item);
		else if (type === 'response.failed') throw serverFailure(endpoint, event.response?.error ?? 'the answer failed');
		else if (type === 'response.completed' || type === 'response.incomplete') outcome = event.response ?? {};
		else if (event.object === 'response') outcome = event;
		return outcome !== undefined;
	});
	if (!outcome) throw endedEarly(endpoint);
	const stopped = outcome.incomplete_details?.reason;
	if (stopped === 'content_filter') throw declined(endpoint, 'its content filter');
	const items = done.length > 0 ? done : (outcome.output ?? []);
	const unstreamed = streamedText ? '' : items.map(textIn).join('');
	if (unstreamed) onDelta({type: 'text', text: unstreamed});
	const calls = items
		.filter(item => item.type === 'function_call')
		.map(
			(item): Call => ({id: item.call_id || newId(), name: item.name ?? 'unnamed', arguments: item.arguments ?? ''}),
		);
	const usage = outcome.usage ? usageOf(outcome.usage) : undefined;
	// Local servers call an answer complete when it stopped at the cap.
	const atCap = (usage?.output ?? 0) >= (request.maxOutput ?? Number.POSITIVE_INFINITY);
	return {calls, cutOff: Boolean(stopped) || atCap, usage, replay: replayOf('responses', items.flatMap(layoutOf))};
}
