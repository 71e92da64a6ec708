import type {Events} from '../base/events.ts';
import type {Usage} from '../base/messages.ts';
import type {Price} from '../settings/schema.ts';
import type {Settings} from '../settings/settings.ts';
import {chooseEndpoint, findListed, undated} from './discovery/choose.ts';
import {askServer} from './discovery/servers.ts';
import {type Endpoint, nameOf} from './endpoint.ts';
import {ModelError} from './failures.ts';
import {type Delta, FieldRefused, type Model, type ModelFacts, type ModelRequest, type Reply} from './model.ts';
import type {OllamaGuard} from './ollamaGuard.ts';
import type {Quirks} from './providers.ts';
import {checked} from './wire/checked.ts';

const optionalFields = [
	'stream_options',
	'max_completion_tokens',
	'max_tokens',
	'max_output_tokens',
	'temperature',
	'include',
	'cache_control',
	'plugins',
];

const knownRefusals: Array<[RegExp, Quirks]> = [
	[/Use .?max_completion_tokens/i, {completionCap: true}],
	[/with a length of 9/, {shortIds: true}],
	[/Unexpected role 'user' after role 'tool'|roles must alternate/, {answerAfterResults: true}],
	[/reasoning_content.*must be passed back|reasoning_content is missing/, {reasoningBack: 'always'}],
	[
		/\breasoning(_content|_details)?\W+(is unsupported|msg\W+Extra inputs)|(Unknown|Unrecognized) \w+\W+reasoning/,
		{reasoningBack: 'never'},
	],
	[/missing a .?thought_signature/, {signedCalls: true}],
	[/Function tools with reasoning_effort/, {extraBody: {reasoning_effort: 'none'}}],
];

/** Changes `quirks` so that a refused request can go through, if the refusal says how. */
function adapt(quirks: Quirks, error: unknown): void {
	// With a status, nothing of an answer has been streamed.
	if (!(error instanceof ModelError) || error.kind !== 'fatal' || ![400, 422, 500].includes(error.status ?? 0)) return;
	const {body = '', message} = error;
	const known = knownRefusals.find(([pattern]) => pattern.test(body));
	if (known) Object.assign(quirks, known[1]);
	else {
		// The body may quote the whole request, so only the complaint itself is searched.
		const refused = optionalFields.filter(field =>
			new RegExp(field === 'include' ? `['"\`.]include\\b` : `\\b${field}\\b`).test(message),
		);
		if (refused.length > 0) quirks.omit = [...new Set([...(quirks.omit ?? []), ...refused])];
	}
}

const wires = {
	chat: async () => (await import('./wire/chatCompletions.ts')).streamChatCompletions,
	responses: async () => (await import('./wire/responses.ts')).streamResponses,
	messages: async () => (await import('./wire/messages.ts')).streamMessages,
};

function costOf({input, output, cached, cacheWritten = 0}: Usage, price: Price): number {
	const fresh = (input - cached - cacheWritten) * price.input;
	const cache = cached * (price.cached ?? price.input) + cacheWritten * (price.cacheWrite ?? price.input);
	return (fresh + cache + output * price.output) / 1e6;
}

async function streamOnce(endpoint: Endpoint, request: ModelRequest, onDelta: (delta: Delta) => void): Promise<Reply> {
	const stream = checked(await wires[endpoint.wire]());
	// A request beside this one may learn the same quirk first.
	const sentWith = JSON.stringify(endpoint.quirks);
	try {
		return await stream(endpoint, request, onDelta);
	} catch (error) {
		adapt(endpoint.quirks, error);
		throw JSON.stringify(endpoint.quirks) === sentWith ? error : new FieldRefused('', {cause: error});
	}
}

/** A model behind an HTTP API, found and described. */
export async function remoteModel(settings: Settings, events: Events, signal: AbortSignal): Promise<Model> {
	const {endpoint, listing, picked} = await chooseEndpoint(settings, signal);
	const {model, provider, providerId} = endpoint;
	const source = nameOf(endpoint);
	const name = providerId ? source : model;
	if (picked) events.inform(`Using ${name}; choose another with --model.`);
	const server = listing[0]?.server ?? (provider?.local ? providerId : undefined);
	// llama.cpp answers with its one model, whatever name it is asked for.
	const listed = findListed(listing, model) ?? (server === 'llamacpp' && listing.length === 1 ? listing[0] : undefined);
	const own = server ? await askServer(server, endpoint, signal) : {};
	const facts: ModelFacts = {
		window: own.window ?? listed?.window ?? provider?.windows?.find(([pattern]) => pattern.test(model))?.[1],
		nativeTools: own.nativeTools ?? listed?.tools,
		parameters: own.parameters ?? listed?.parameters,
	};
	endpoint.outputLimit = listed?.outputLimit;
	const price =
		settings.prices?.[source] ??
		settings.prices?.[model] ??
		listed?.price ??
		provider?.prices?.find(([pattern]) => pattern.test(undated(model)))?.[1];

	let guard: OllamaGuard | undefined;
	if (server === 'ollama' && own.window && !own.hosted) {
		guard = new (await import('./ollamaGuard.ts')).OllamaGuard(endpoint);
		if ((settings.contextWindow ?? 0) > own.window) {
			events.warn(
				`Ollama holds only ${own.window} tokens for this model; to raise that, start it with OLLAMA_CONTEXT_LENGTH=${settings.contextWindow}.`,
			);
		}
	}

	return {
		name,
		source,
		facts: async () => facts,
		async stream(request, onDelta) {
			const room = own.window && (await guard?.roomFor(request, own.window));
			const maxOutput = room ? Math.min(room, request.maxOutput ?? room) : request.maxOutput;
			const reply = await streamOnce(endpoint, {...request, maxOutput}, onDelta);
			guard?.measured(request, reply.usage);
			if (reply.usage && price) reply.usage.cost ??= costOf(reply.usage, price);
			// LM Studio loads a model at its first request, and only then has a window to tell.
			if (server === 'lmstudio') facts.window ??= (await askServer(server, endpoint, request.signal)).window;
			return reply;
		},
	};
}
