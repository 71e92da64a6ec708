import type {IncomingMessage} from 'node:http';
import {type APIError, OpenAI} from 'openai';
import {type Endpoint, keyHeaders} from '../endpoint.ts';
import {serverFailure} from '../failures.ts';
import {postThrough, sdkOptions} from './sdk.ts';

class Client extends OpenAI {
	readonly #endpoint: Endpoint;

	constructor(endpoint: Endpoint) {
		super({
			baseURL: endpoint.baseUrl,
			defaultQuery: endpoint.query,
			apiKey: endpoint.key ?? 'none',
			// Left alone, the SDK reads these from the environment and sends them to any address.
			adminAPIKey: null,
			organization: null,
			project: null,
			...sdkOptions,
		});
		this._options.defaultHeaders = {Authorization: null, ...keyHeaders(endpoint)};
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

export function post(endpoint: Endpoint, path: string, body: object, signal: AbortSignal): Promise<IncomingMessage> {
	return postThrough(new Client(endpoint), endpoint, {path, body, signal});
}
