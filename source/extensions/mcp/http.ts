import type {IncomingMessage} from 'node:http';
import {Readable} from 'node:stream';
import {
	type FetchLike,
	SSEClientTransport,
	StreamableHTTPClientTransport,
	type Transport,
} from '@modelcontextprotocol/client';
import {messageOf} from '../../protocol/errors.ts';
import {send} from '../../protocol/http.ts';
import type {RemoteServer} from './config.ts';
import {messageLimit, overLimit, paced} from './pace.ts';

async function* bodyOf(response: IncomingMessage, onCut: (cause: string) => void): AsyncGenerator<Buffer> {
	let size = 0;
	try {
		for await (const piece of paced<Buffer>(response)) {
			size += piece.length;
			if (size > messageLimit) throw new RangeError(overLimit);
			yield piece;
		}
	} catch (error) {
		onCut(error instanceof RangeError ? overLimit : `the connection was lost: ${messageOf(error)}`);
		throw error;
	}
}

/** Our own `send`, which knows of proxies, as a `fetch`. A request that cannot be answered breaks the connection. */
function fetchFor(onBroken: (cause: string) => void): FetchLike {
	return async (url, {method = 'GET', headers, body, signal} = {}) => {
		// The client mends the stream that it only listens to by itself.
		const fail = (cause: string) => method === 'POST' && !signal?.aborted && onBroken(cause);
		const fields = Object.fromEntries(new Headers(headers));
		const response = await send(String(url), {method, headers: fields, body: body?.toString(), signal}).catch(error => {
			fail(`it cannot be reached: ${messageOf(error) || error.code}`);
			throw error;
		});
		const status = response.statusCode ?? 500;
		if (status === 401 || status === 403) fail(`it answered ${status}; give it a valid token in its headers`);
		if (status === 404 && fields['mcp-session-id']) fail('it has ended the session');
		const isEmpty = [202, 204, 205, 304].includes(status);
		if (isEmpty) response.resume();
		const content = isEmpty ? null : (Readable.toWeb(Readable.from(bodyOf(response, fail))) as ReadableStream);
		return new Response(content, {status, headers: response.headers as Record<string, string>});
	};
}

export function httpTransport({type, url, headers}: RemoteServer, onBroken: (cause: string) => void): Transport {
	const options = {requestInit: {headers}, fetch: fetchFor(onBroken)};
	return type === 'sse' ? new SSEClientTransport(url, options) : new StreamableHTTPClientTransport(url, options);
}
