import type {IncomingMessage} from 'node:http';
import {type APIPromise, OpenAI} from 'openai';
import {type Endpoint, keyHeaders} from '../endpoint.ts';
import {sendTo} from '../http.ts';

/** The client also takes keys and other headers from the environment, and would send them to any address. */
const harmlessHeader = /^(accept|user-agent|x-stainless-.*)$/;

const maxTimerMs = 2 ** 31 - 1;

/**
 * Makes one call with OpenAI's client. The raw stream is returned because the client's reader loses errors, and
 * cannot tell a cut stream from a whole one.
 */
export async function callOpenAI(
	endpoint: Endpoint,
	signal: AbortSignal,
	call: (client: OpenAI) => APIPromise<unknown>,
): Promise<IncomingMessage> {
	let sent: Promise<IncomingMessage> | undefined;

	/** As much of `fetch` as the client uses. */
	async function fetch(url: unknown, init?: RequestInit): Promise<Response> {
		const harmless = [...new Headers(init?.headers).entries()].filter(([name]) => harmlessHeader.test(name));
		const headers = {...Object.fromEntries(harmless), ...keyHeaders(endpoint)};
		sent = sendTo(endpoint, String(url), {headers, body: String(init?.body), signal});
		return {ok: true, status: (await sent).statusCode, headers: new Headers()} as Response;
	}

	const client = new OpenAI({
		baseURL: endpoint.baseUrl,
		defaultQuery: endpoint.query,
		apiKey: 'unused',
		fetch,
		// Retries and time limits are ours.
		maxRetries: 0,
		timeout: maxTimerMs,
		logLevel: 'off',
	});
	const failure = await call(client)
		.asResponse()
		.catch((error: unknown) => error);
	// The client's errors hide the cause, so the request's own outcome counts.
	return sent ?? Promise.reject(failure);
}
