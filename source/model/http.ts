import {send, textOf} from '../protocol/http.ts';

/** As much of `fetch` as the providers' SDKs use. The body is the Node stream. */
export const sdkFetch = (async (url: string, init: RequestInit) => {
	const headers = Object.fromEntries(new Headers(init.headers).entries());
	const response = await send(url, {method: init.method, headers, body: init.body as string, signal: init.signal});
	const status = response.statusCode ?? 0;
	const received = new Headers(Object.entries(response.headers).map(([name, value]) => [name, String(value)]));
	return {url, status, ok: status < 300, headers: received, body: response, text: () => textOf(response)};
}) as unknown as typeof fetch;
