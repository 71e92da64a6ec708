import type {IncomingMessage} from 'node:http';
import {type APIError, OpenAI} from 'openai';
import type {Endpoint} from '../endpoint.ts';
import {connectionFailure, ModelError, serverFailure} from '../failures.ts';
import {sdkFetch} from '../http.ts';

const longestTimer = 2 ** 31 - 1;

class Client extends OpenAI {
	readonly #endpoint: Endpoint;

	constructor(endpoint: Endpoint) {
		super({
			baseURL: endpoint.baseUrl,
			apiKey: endpoint.key ?? 'none',
			// Left alone, the SDK reads these from the environment and sends them to any address.
			adminAPIKey: null,
			organization: null,
			project: null,
			fetch: sdkFetch,
			maxRetries: 0,
			timeout: longestTimer,
			logLevel: 'off',
		});
		this._options.defaultHeaders = endpoint.key ? {} : {Authorization: null};
		this.#endpoint = endpoint;
	}

	/** The SDK's own version drops any body that has no top-level `error`. */
	protected override makeStatusError(
		status: number,
		body: object,
		text: string | undefined,
		headers: Headers,
	): APIError {
		return serverFailure(this.#endpoint, body ?? text, status, headers) as unknown as APIError;
	}
}

const clients = new WeakMap<Endpoint, Client>();

/** The raw stream is returned because the SDK's reader loses errors and cannot tell a cut stream from a whole one. */
export async function post(
	endpoint: Endpoint,
	path: string,
	body: object,
	signal: AbortSignal,
): Promise<IncomingMessage> {
	const client = clients.get(endpoint) ?? new Client(endpoint);
	clients.set(endpoint, client);
	const headers = {'Content-Type': 'application/json'};
	try {
		const response = await client.post(path, {body: JSON.stringify(body), headers, signal}).asResponse();
		return response.body as unknown as IncomingMessage;
	} catch (error) {
		signal.throwIfAborted();
		throw error instanceof ModelError ? error : connectionFailure(endpoint, (error as Error).cause ?? error);
	}
}
