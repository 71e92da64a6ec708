import {once} from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type {AddressInfo} from 'node:net';
import {text} from 'node:stream/consumers';
import {HOST} from '../realModel/loopback.ts';

export type Exchange = {request: unknown; response: string};

export type MeterOptions = {baseUrl: string; apiKey?: string; maxRequests: number; maxOutput: number};

/**
 * Stands between an assistant and the model. It gives every assistant the same sampling and limits, records what
 * passes, and alone holds the real key. `spent` aborts when an assistant asks for more than `maxRequests` answers.
 */
export async function startMeter({baseUrl, apiKey, maxRequests, maxOutput}: MeterOptions) {
	const upstream = new URL(baseUrl);
	const exchanges: Exchange[] = [];
	const budget = new AbortController();

	async function forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
		const url = new URL(upstream.origin + request.url);
		let body = await text(request);
		let exchange: Exchange | undefined;
		if (url.pathname.endsWith('/chat/completions')) {
			if (exchanges.length === maxRequests) return budget.abort();
			const {max_completion_tokens: _theirs, ...asked} = JSON.parse(body);
			exchange = {request: asked, response: ''};
			exchanges.push(exchange);
			const usage = asked.stream ? {stream_options: {include_usage: true}} : {};
			body = JSON.stringify({...asked, ...usage, temperature: 0, max_tokens: maxOutput});
		}
		const headers = {'content-type': 'application/json', ...(apiKey && {authorization: `Bearer ${apiKey}`})};
		const sent = (url.protocol === 'https:' ? https : http).request(url, {method: request.method, headers});
		response.once('close', () => sent.destroy());
		const [answer] = (await once(sent.end(body), 'response')) as [http.IncomingMessage];
		response.writeHead(answer.statusCode ?? 502, {'content-type': answer.headers['content-type'] ?? 'text/plain'});
		for await (const piece of answer.setEncoding('utf8')) {
			if (exchange) exchange.response += piece;
			response.write(piece);
		}
		response.end();
	}

	const server = http.createServer((request, response) => forward(request, response).catch(() => response.destroy()));
	await once(server.listen(0, HOST), 'listening');
	return {
		baseUrl: `http://${HOST}:${(server.address() as AddressInfo).port}${upstream.pathname}`,
		exchanges,
		spent: budget.signal,
		stop: () => server.close().closeAllConnections(),
	};
}

/** The server's own count, over all exchanges. */
export function tokensOf(exchanges: Exchange[], kind: 'prompt' | 'completion'): number {
	const counts = exchanges.map(({response}) => [...response.matchAll(new RegExp(`"${kind}_tokens": ?(\\d+)`, 'g'))]);
	return counts.reduce((total, found) => total + Number(found.at(-1)?.[1] ?? 0), 0);
}
