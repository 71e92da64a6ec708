import {once} from 'node:events';
import {createServer, type IncomingHttpHeaders, type ServerResponse} from 'node:http';
import type {AddressInfo} from 'node:net';
import type {Defer} from './folder.ts';

type Call = [name: string, args: unknown];
type Answer = {text?: string; calls?: Call[]; finish?: string; usage?: object};
export type Body = {messages: Array<{role: string; content: string}>; tools?: unknown[]};
/** A function either answers by itself or returns the answer. */
export type Reply = string | Answer | ((response: ServerResponse, body: Body) => unknown);

export const sse = (event: unknown) => `data: ${JSON.stringify(event)}\n\n`;
export const chunk = (delta: object, finish: string | null = null) =>
	sse({choices: [{index: 0, delta, finish_reason: finish}]});
export const done = 'data: [DONE]\n\n';

/** A reply with native calls: `calls(['read_file', {file: 'a'}], ...)`. Arguments may be raw text. */
export const calls = (...list: Call[]) => ({calls: list});
export const call = (name: string, args: unknown) => calls([name, args]);

/** A reply that sends exactly these bytes. */
export const raw =
	(body: unknown, status = 200, headers = {}) =>
	(response: ServerResponse) =>
		response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));

let serial = 0;

function stream(response: ServerResponse, answer: Answer): void {
	const {text = '', calls: list = [], finish = list.length > 0 ? 'tool_calls' : 'stop', usage} = answer;
	response.writeHead(200, {'content-type': 'text/event-stream'});
	for (const piece of text.match(text.length > 10_000 ? /.{1,1000}/gsu : /.{1,5}/gsu) ?? [])
		response.write(chunk({content: piece}));
	for (const [index, [name, args]] of list.entries()) {
		const json = typeof args === 'string' ? args : JSON.stringify(args);
		response.write(
			chunk({tool_calls: [{index, id: `call_${++serial}`, type: 'function', function: {name, arguments: ''}}]}),
		);
		response.write(chunk({tool_calls: [{index, function: {arguments: json}}]}));
	}
	response.end(
		chunk({}, finish) + sse({choices: [], usage: usage ?? {prompt_tokens: 100, completion_tokens: 20}}) + done,
	);
}

/** A scripted model on loopback. Each request takes the next reply. `routes` maps other paths to JSON. */
export async function startModel(defer: Defer, replies: Reply[] = [], routes: Record<string, unknown> = {}) {
	const script = [...replies];
	const requests: Array<{path: string; headers: IncomingHttpHeaders; body: Body}> = [];
	const server = createServer(async (request, response) => {
		const text = Buffer.concat(await request.toArray()).toString();
		const path = request.url?.split('?')[0] ?? '';
		if (path in routes) return raw(routes[path])(response);
		if (!/completions$|responses$|messages$/.test(path)) return raw({error: 'not found'}, 404)(response);
		const body = JSON.parse(text);
		requests.push({path, headers: request.headers, body});
		const next = script.shift() ?? raw({error: {message: 'the script has ended'}}, 400);
		const reply = typeof next === 'function' ? await next(response, body) : next;
		if (reply !== undefined && !response.headersSent)
			stream(response, typeof reply === 'string' ? {text: reply} : (reply as Answer));
	});
	await once(server.listen(0, '127.0.0.1'), 'listening');
	defer(() => void server.close().closeAllConnections());
	return {
		url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
		script,
		requests,
		/** The text of the last message in a request: the prompt, or the latest result. */
		lastMessage: (index = -1) => requests.at(index)?.body.messages.at(-1)?.content,
	};
}
