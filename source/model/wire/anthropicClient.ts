import type {IncomingMessage} from 'node:http';
import {BaseAnthropic} from '@anthropic-ai/sdk/client';
import type {APIError} from '@anthropic-ai/sdk/core/error';
import type {Endpoint} from '../endpoint.ts';
import {serverFailure} from '../failures.ts';
import {postThrough, sdkOptions} from './sdk.ts';

class Client extends BaseAnthropic {
	readonly #endpoint: Endpoint;

	constructor(endpoint: Endpoint) {
		super({
			baseURL: endpoint.baseUrl,
			defaultQuery: endpoint.query,
			// Left alone, the SDK looks for credentials in the environment and on disk, and sends them to any address.
			apiKey: endpoint.key ?? 'none',
			authToken: null,
			webhookKey: null,
			openTelemetry: false,
			...sdkOptions,
		});
		// This also replaces ANTHROPIC_CUSTOM_HEADERS. Servers that imitate the API read `x-api-key`.
		const defaultHeaders = endpoint.key ? {'x-api-key': endpoint.key} : {Authorization: null, 'x-api-key': null};
		Object.assign((this as unknown as {_options: object})._options, {defaultHeaders});
		this.#endpoint = endpoint;
	}

	protected override makeStatusError(
		status: number,
		body: object,
		text: string | undefined,
		headers: Headers,
	): APIError {
		return serverFailure(this.#endpoint, body ?? text, status, headers) as unknown as APIError;
	}
}

export function postMessages(endpoint: Endpoint, body: object, signal: AbortSignal): Promise<IncomingMessage> {
	return postThrough(new Client(endpoint), endpoint, {path: '/messages', body, signal});
}
