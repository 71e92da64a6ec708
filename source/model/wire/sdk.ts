import type {IncomingMessage} from 'node:http';
import {send, textOf} from '../../base/http.ts';
import type {Endpoint} from '../endpoint.ts';
import {connectionFailure, ModelError} from '../failures.ts';

/** As much of `fetch` as the providers' SDKs use. The body is the Node stream. */
export const sdkFetch = (async (url: string, init: RequestInit) => {
	const headers = Object.fromEntries(new Headers(init.headers).entries());
	const response = await send(url, {method: init.method, headers, body: init.body as string, signal: init.signal});
	const status = response.statusCode ?? 0;
	const received = new Headers(Object.entries(response.headers).map(([name, value]) => [name, String(value)]));
	return {url, status, ok: status < 300, headers: received, body: response, text: () => textOf(response)};
}) as unknown as typeof fetch;

const maxTimerMs = 2 ** 31 - 1;

/** Retries and time limits are ours. */
export const sdkOptions = {fetch: sdkFetch, maxRetries: 0, timeout: maxTimerMs, logLevel: 'off'} as const;

type Client = {
	post(
		path: string,
		options: {body: string; headers: Record<string, string>; signal: AbortSignal},
	): {asResponse(): Promise<Response>};
};

/** Half a character, as a model or a tool may write one, makes strict servers refuse this request and every later one. */
function withoutLoneSurrogates(json: string): string {
	// `JSON.stringify` escapes only those surrogates that stand alone.
	return json.includes('\\ud') ? json.replace(/(\\\\)|\\ud[89a-f]../g, (_, backslash) => backslash ?? '\ufffd') : json;
}

/** The raw stream is returned because the SDKs' readers lose errors and cannot tell a cut stream from a whole one. */
export async function postThrough(
	client: Client,
	endpoint: Endpoint,
	{path, body, signal}: {path: string; body: object; signal: AbortSignal},
): Promise<IncomingMessage> {
	const fields = Object.entries(body).filter(([name]) => !endpoint.quirks.omit?.includes(name));
	signal.throwIfAborted();
	// The SDKs never take their listener off a signal, and a turn's signal lasts for many requests.
	const own = new AbortController();
	const abort = () => own.abort();
	const release = () => signal.removeEventListener('abort', abort);
	signal.addEventListener('abort', abort);
	const options = {
		body: withoutLoneSurrogates(JSON.stringify(Object.fromEntries(fields))),
		headers: {'Content-Type': 'application/json'},
		signal: own.signal,
	};
	try {
		const response = await client.post(path, options).asResponse();
		return (response.body as unknown as IncomingMessage).once('close', release);
	} catch (error) {
		release();
		signal.throwIfAborted();
		throw error instanceof ModelError ? error : connectionFailure(endpoint, (error as Error).cause ?? error);
	}
}
