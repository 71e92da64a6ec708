import {send, textOf} from '../../protocol/http.ts';
import {parseOrUndefined} from '../../protocol/json.ts';
import {type Endpoint, keyHeaders} from '../endpoint.ts';
import {connectionFailure, serverFailure} from '../failures.ts';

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
