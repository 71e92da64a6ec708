import type {IncomingMessage} from 'node:http';
import type {Endpoint} from '../endpoint.ts';
import {connectionFailure, ModelError} from '../failures.ts';
import {sdkFetch} from '../http.ts';

const longestTimer = 2 ** 31 - 1;

/** Retries and time limits are ours. */
export const sdkOptions = {fetch: sdkFetch, maxRetries: 0, timeout: longestTimer, logLevel: 'off'} as const;

type Client = {
	post(
		path: string,
		options: {body: string; headers: Record<string, string>; signal: AbortSignal},
	): {asResponse(): Promise<Response>};
};

/** The raw stream is returned because the SDKs' readers lose errors and cannot tell a cut stream from a whole one. */
export async function postThrough(
	client: Client,
	endpoint: Endpoint,
	{path, body, signal}: {path: string; body: object; signal: AbortSignal},
): Promise<IncomingMessage> {
	const fields = Object.entries(body).filter(([name]) => !endpoint.quirks.omit?.includes(name));
	const options = {
		body: JSON.stringify(Object.fromEntries(fields)),
		headers: {'Content-Type': 'application/json'},
		signal,
	};
	try {
		return (await client.post(path, options).asResponse()).body as unknown as IncomingMessage;
	} catch (error) {
		signal.throwIfAborted();
		throw error instanceof ModelError ? error : connectionFailure(endpoint, (error as Error).cause ?? error);
	}
}
