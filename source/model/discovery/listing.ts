import {readFileSync} from 'node:fs';
import path from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {isLoopback, send, textOf} from '../../base/http.ts';
import {isRecord, parseOrUndefined} from '../../base/json.ts';
import type {Price} from '../../settings/schema.ts';
import {type Endpoint, keyHeaders} from '../endpoint.ts';
import {connectionFailure, hostOf, ModelError, serverFailure} from '../failures.ts';

export type LookUp = {signal: AbortSignal; limitMs?: number; body?: object; headers?: Record<string, string>};

/** Asks the endpoint's own host for JSON. `path` is relative to the base URL. Rejects with a `ModelError`. */
export async function lookUp<Shape>(endpoint: Endpoint, path: string, options: LookUp): Promise<Shape | undefined> {
	const {signal, limitMs = 3000, body, headers = keyHeaders(endpoint)} = options;
	const url = new URL(path, `${endpoint.baseUrl}/`);
	for (const [name, value] of Object.entries(endpoint.query ?? {})) url.searchParams.set(name, value);
	const late = new AbortController();
	const timer = setTimeout(() => late.abort(), limitMs);
	let status: number;
	let text: string;
	try {
		const response = await send(url.href, {
			method: body ? 'POST' : 'GET',
			headers: {'User-Agent': 'inkling', ...(body && {'Content-Type': 'application/json'}), ...headers},
			body: body && JSON.stringify(body),
			signal: AbortSignal.any([signal, late.signal]),
		});
		status = response.statusCode ?? 0;
		text = await textOf(response);
	} catch (error) {
		signal.throwIfAborted();
		throw connectionFailure(endpoint, late.signal.aborted ? new Error('no answer in time') : error);
	} finally {
		clearTimeout(timer);
	}
	const value = parseOrUndefined(text);
	if (status >= 300) throw serverFailure(endpoint, value ?? text, status);
	return value as Shape | undefined;
}

/** What cannot be learned stays unknown: only an interruption gets through. */
export async function ifPossible<T>(learning: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
	try {
		return await learning;
	} catch {
		signal.throwIfAborted();
		return undefined;
	}
}

export const tokenCount = (value: unknown) =>
	Number.isInteger(value) && Number(value) > 0 ? Number(value) : undefined;

/** A model, as its server lists it. */
export type Listed = {
	id: string;
	window?: number;
	outputLimit?: number;
	tools?: boolean;
	parameters?: number;
	price?: Price;
	/** The local provider whose server this looks like. */
	server?: string;
};

type Entry = Record<string, unknown> & {
	meta?: {n_ctx?: number; n_params?: number};
	top_provider?: {max_completion_tokens?: number};
	capabilities?: {function_calling?: boolean; completion_chat?: boolean};
	pricing?: Record<string, string>;
};

const notForChat = /embed|whisper|\btts\b|rerank|moderation|dall-e|transcribe|realtime|\bimage\b|\bsora\b|-guard\b/i;
const owners = new Map([
	['llamacpp', 'llamacpp'],
	['vllm', 'vllm'],
	['organization_owner', 'lmstudio'],
	['library', 'ollama'],
]);

function priceOf(perToken: Entry['pricing']): Price | undefined {
	const [input, output, cached, cacheWrite] = ['prompt', 'completion', 'input_cache_read', 'input_cache_write']
		.map(name => Number.parseFloat(perToken?.[name] ?? '') * 1e6)
		.map(dollars => (dollars >= 0 ? dollars : undefined));
	return input === undefined || output === undefined ? undefined : {input, output, cached, cacheWrite};
}

function listedOf(entry: Entry): Listed {
	const {supported_parameters: parameters} = entry;
	const id = String(entry.id ?? entry.name).replace(entry.id ? '' : /^models\//, '');
	const windows = [
		'max_model_len',
		'context_length',
		'context_window',
		'max_context_length',
		'max_input_tokens',
		'inputTokenLimit',
	];
	// Ollama gives every id a tag, and names the model's publisher as its owner.
	const tagged = /:[\w.-]+$/.test(id) && Object.keys(entry).length === 4;
	return {
		id,
		window: [entry.meta?.n_ctx, ...windows.map(name => entry[name])].map(tokenCount).find(Boolean),
		outputLimit: tokenCount(
			entry.max_tokens ?? entry.max_completion_tokens ?? entry.top_provider?.max_completion_tokens,
		),
		tools: Array.isArray(parameters) ? parameters.includes('tools') : entry.capabilities?.function_calling,
		parameters: tokenCount(entry.meta?.n_params),
		price: priceOf(entry.pricing),
		server: owners.get(String(entry.owned_by)) ?? (tagged ? 'ollama' : undefined),
	};
}

/** The models that the server offers for chat, in its own order. */
export async function fetchListing(endpoint: Endpoint, signal: AbortSignal, limitMs?: number): Promise<Listed[]> {
	const {list} = endpoint.provider ?? {};
	const headers = list && {[list.keyHeader]: endpoint.key ?? '', ...list.headers};
	const body = await lookUp<Record<string, unknown>>(endpoint, list?.path ?? 'models', {signal, limitMs, headers});
	// Ollama with no models has `data: null`.
	const entries = Array.isArray(body) ? body : (body?.data ?? body?.models ?? (body?.object === 'list' && []));
	if (!Array.isArray(entries))
		throw new ModelError(
			'final',
			`${hostOf(endpoint)} did not answer with a list of models; check its address.`,
			'server',
		);
	return (entries.filter(isRecord) as Entry[])
		.filter(entry => (entry.id ?? entry.name) && entry.capabilities?.completion_chat !== false)
		.map(listedOf)
		.filter(({id}) => id === endpoint.model || !notForChat.test(id));
}

/** llama.cpp tells nothing until its model is loaded, and would then drop tools that the model cannot take. */
async function fetchOnceLoaded(endpoint: Endpoint, signal: AbortSignal): Promise<Listed[]> {
	const limitMs = endpoint.model && !endpoint.providerId ? 1500 : 5000;
	for (let waits = 0; ; waits++) {
		try {
			return await fetchListing(endpoint, signal, limitMs);
		} catch (error) {
			if (waits === 240 || !(error instanceof ModelError) || !error.body?.includes('Loading model')) throw error;
			await sleep(500, undefined, {signal});
		}
	}
}

type Remembered = {version: 1; baseUrl: string; until: number; models: Listed[]};

const hour = 3_600_000;

/**
 * The listing, from disk if a remote server was asked lately. Local servers are asked every time, since their
 * windows change with a restart. It fails only when the list is needed to choose a model.
 */
export async function listingOf(endpoint: Endpoint, cache: string, signal: AbortSignal): Promise<Listed[]> {
	const {baseUrl, model, provider} = endpoint;
	const url = new URL(baseUrl);
	const remote = provider ? !provider.local : !isLoopback(url);
	const file = path.join(cache, 'models', `${(url.host + url.pathname).replace(/\W/g, '_')}.json`);
	const known = remote ? recall(file, baseUrl) : undefined;
	if (known && (model || known.length > 0)) return known;
	const fetching = fetchOnceLoaded(endpoint, signal);
	const models = (await (model ? ifPossible(fetching, signal) : fetching)) ?? [];
	if (remote && !models.some(listed => listed.server)) {
		const until = Date.now() + (models.length > 0 ? 24 * hour : hour / 6);
		await ifPossible(remember(file, {version: 1, baseUrl, until, models}), signal);
	}
	return models;
}

function recall(file: string, baseUrl: string): Listed[] | undefined {
	try {
		const saved: Remembered = JSON.parse(readFileSync(file, 'utf8'));
		return saved.version === 1 && saved.baseUrl === baseUrl && saved.until > Date.now()
			? saved.models.filter(({id}) => id)
			: undefined;
	} catch {
		return undefined;
	}
}

async function remember(file: string, listing: Remembered): Promise<void> {
	const {savePrivately} = await import('../../files/save.ts');
	savePrivately(file, JSON.stringify(listing));
}
