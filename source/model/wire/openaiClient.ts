import type {IncomingMessage} from 'node:http';
import {OpenAI} from 'openai';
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
	route: string,
	body: object,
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
	// Given an object, the client asks whether it is a form, which makes Node load all of its `fetch`: 20 ms and 5 MB.
	const failure = await client
		.post(route, {body: JSON.stringify(body), headers: {'content-type': 'application/json'}})
		.asResponse()
		.catch((error: unknown) => error);
	// The client's errors hide the cause, so the request's own outcome counts.
	return sent ?? Promise.reject(failure);
}
