import {createServer} from 'node:http';
import {onTestFinished} from 'vitest';

export const sse = event => `data: ${JSON.stringify(event)}\n\n`;
export const chunk = (delta, finish = null) => sse({choices: [{index: 0, delta, finish_reason: finish}]});
export const done = 'data: [DONE]\n\n';

/** A reply with native calls: `calls(['read_file', {file: 'a'}], ...)`. Arguments may be raw text. */
export const calls = (...list) => ({calls: list});
export const call = (name, args) => calls([name, args]);

/** A reply that sends exactly these bytes. */
export const raw =
	(body, status = 200, headers = {}) =>
	response =>
		response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));

let serial = 0;

function stream(response, {text = '', calls: list = [], finish = list.length > 0 ? 'tool_calls' : 'stop', usage}) {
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

/**
 * A scripted model on loopback. Each request takes the next reply: a string, `{text, calls, finish, usage}`, or a
 * function `(response, body)` that either answers by itself or returns a reply. `routes` maps other paths to JSON.
 */
export async function scriptedServer(replies = [], routes = {}) {
	const script = [...replies];
	const requests = [];
	const server = createServer(async (request, response) => {
		const text = Buffer.concat(await request.toArray()).toString();
		const path = request.url.split('?')[0];
		if (path in routes) return raw(routes[path])(response);
		if (!/completions$|responses$|messages$/.test(path)) return raw({error: 'not found'}, 404)(response);
		const body = JSON.parse(text);
		requests.push({path, headers: request.headers, body});
		let reply = script.shift() ?? raw({error: {message: 'the script has ended'}}, 400);
		if (typeof reply === 'function') reply = await reply(response, body);
		if (reply !== undefined && !response.headersSent)
			stream(response, typeof reply === 'string' ? {text: reply} : reply);
	});
	await new Promise(resolve => server.listen(0, '127.0.0.1', resolve));
	onTestFinished(() => void server.close().closeAllConnections());
	return {
		url: `http://127.0.0.1:${server.address().port}/v1`,
		script,
		requests,
		/** The text of the last message in a request: the prompt, or the latest result. */
		lastMessage: (index = -1) => requests.at(index).body.messages.at(-1).content,
	};
}
