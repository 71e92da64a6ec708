import {once} from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import {text} from 'node:stream/consumers';

export type Exchange = {request: unknown; response: string};

export type MeterOptions = {baseUrl: string; apiKey?: string; maxRequests: number; maxOutput: number};

type Body = {
	stream?: boolean;
	temperature?: number;
	max_tokens?: number;
	max_completion_tokens?: number;
	prompt?: unknown;
};

/** Whether a POST only asks about the model. Any other way to generate text would get round the limits. */
function generatesNothing(path: string, body: Body): boolean {
	return ['/apply-template', '/api/show'].includes(path) || (path === '/api/generate' && !body.prompt);
}

function withLimits({max_completion_tokens, ...asked}: Body, maxOutput: number) {
	return {
		...asked,
		...(asked.stream && {stream_options: {include_usage: true}}),
		temperature: asked.temperature ?? 0,
		max_tokens: Math.min(maxOutput, asked.max_tokens ?? max_completion_tokens ?? maxOutput),
	};
}

/**
 * Stands between an assistant and the model, on a Unix socket. It gives every assistant the same limits, records what
 * passes, and alone holds the real key. `spent` aborts when an assistant asks for more than `maxRequests` answers.
 */
export async function startMeter(socket: string, options: MeterOptions, timeUp: AbortSignal) {
	const {baseUrl, apiKey, maxRequests, maxOutput} = options;
	const exchanges: Exchange[] = [];
	const budget = new AbortController();
	const forwarded: Array<Promise<unknown>> = [];
	let outage: unknown;

	/** Reads to the end even if the assistant hangs up, since the count of tokens comes last. */
	async function forward(method: string, url: URL, body: string, response: http.ServerResponse, exchange?: Exchange) {
		const headers = {'content-type': 'application/json', ...(apiKey && {authorization: `Bearer ${apiKey}`})};
		const client = url.protocol === 'https:' ? https : http;
		const sent = client.request(url, {method, headers, signal: timeUp, agent: false});
		const [answer] = (await once(sent.end(body), 'response')) as [http.IncomingMessage];
		if (exchange && answer.statusCode === 503) throw new Error('it answered 503');
		response.writeHead(answer.statusCode ?? 502, {'content-type': answer.headers['content-type'] ?? 'text/plain'});
		for await (const piece of answer.setEncoding('utf8')) {
			if (exchange) exchange.response += piece;
			response.write(piece);
		}
		response.end();
	}

	async function handle(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
		const {method = 'GET'} = request;
		const url = new URL(new URL(baseUrl).origin + request.url);
		let body = await text(request);
		let exchange: Exchange | undefined;
		if (url.pathname.endsWith('/chat/completions')) {
			if (exchanges.length === maxRequests) return budget.abort();
			const asked = JSON.parse(body);
			exchange = {request: asked, response: ''};
			exchanges.push(exchange);
			body = JSON.stringify(withLimits(asked, maxOutput));
		} else if (method !== 'GET' && !generatesNothing(url.pathname, JSON.parse(body))) {
			return void response.writeHead(404).end();
		}
		forwarded.push(
			forward(method, url, body, response, exchange).catch(error => {
				if (!timeUp.aborted) outage = error;
				response.destroy();
			}),
		);
	}

	const server = http.createServer((request, response) => handle(request, response).catch(() => response.destroy()));
	await once(server.listen(socket), 'listening');
	return {
		exchanges,
		spent: budget.signal,
		/** Throws if the model's server failed, so that this does not count against the assistant. */
		async stop(): Promise<void> {
			server.close().closeAllConnections();
			await Promise.all(forwarded);
			if (outage) throw new Error(`The server at ${baseUrl} failed`, {cause: outage});
		},
	};
}

/** The server's own count, over all exchanges. */
export function tokensOf(exchanges: Exchange[], kind: 'prompt' | 'completion'): number {
	const counts = exchanges.map(({response}) => [...response.matchAll(new RegExp(`"${kind}_tokens": ?(\\d+)`, 'g'))]);
	return counts.reduce((total, found) => total + Number(found.at(-1)?.[1] ?? 0), 0);
}
