import {request} from 'node:http';
import {Writable} from 'node:stream';
import {client, ndJsonStream, PROTOCOL_VERSION} from '@agentclientprotocol/sdk';
import {expect, vi} from 'vitest';
import {setUp} from '../support/cli.ts';
import {chunk} from '../support/server.ts';

export const until = check => vi.waitFor(check, {timeout: 15_000, interval: 20});

/** A reply that starts and never ends. `state` says whether it has started, and whether Inkling has hung up. */
export function endless() {
	const state = {started: false, closed: false};
	const reply = response => {
		response.writeHead(200, {'content-type': 'text/event-stream'}).write(chunk({content: 'Thinking it over. '}));
		state.started = true;
		response.on('close', () => Object.assign(state, {closed: true}));
	};
	return Object.assign(reply, {state});
}

/** Connects the SDK's client to `inkling acp`. Each question takes the next of `answers`: an option, or a function. */
export async function openEditor(place, {args = [], answers = []} = {}) {
	const running = place.run(['acp', ...args], {input: null});
	const {stdin, stdout} = running.child;
	const [updates, questions] = [[], []];
	const incoming = new ReadableStream({
		start: stream => void stdout.on('data', text => stream.enqueue(Buffer.from(text))).on('end', () => stream.close()),
	});
	const {agent} = client({name: 'test'})
		.onNotification('session/update', ({params}) => void updates.push({sessionId: params.sessionId, ...params.update}))
		.onRequest('session/request_permission', ({params}) => {
			questions.push(params);
			const answer = answers.shift();
			return typeof answer === 'function' ? answer() : {outcome: {outcome: 'selected', optionId: answer}};
		})
		.connect(ndJsonStream(Writable.toWeb(stdin), incoming));
	const introduction = await agent.request('initialize', {protocolVersion: PROTOCOL_VERSION});
	const ofKind = kind => updates.filter(update => update.sessionUpdate === kind);
	return {
		running,
		agent,
		introduction,
		updates,
		questions,
		ofKind,
		textOf: kind =>
			ofKind(kind)
				.map(update => update.content.text)
				.join(''),
		/** Each call as the editor last saw it. */
		calls: () =>
			ofKind('tool_call').map(call =>
				Object.assign({}, ...updates.filter(update => update.toolCallId === call.toolCallId)),
			),
		start: async (cwd = place.project, mcpServers = []) =>
			(await agent.request('session/new', {cwd, mcpServers})).sessionId,
		prompt: async (sessionId, prompt) => {
			const blocks = typeof prompt === 'string' ? [{type: 'text', text: prompt}] : prompt;
			return (await agent.request('session/prompt', {sessionId, prompt: blocks})).stopReason;
		},
	};
}

/** An editor with one session open. */
export async function inEditor(replies, files, options) {
	const place = await setUp(replies, files);
	const editor = await openEditor(place, options);
	const sessionId = await editor.start();
	return {...place, ...editor, sessionId, say: prompt => editor.prompt(sessionId, prompt)};
}

/** Starts `inkling serve` on a free port. */
export async function serving(replies, files, {args = [], env = {}} = {}) {
	const place = await setUp(replies, files);
	const running = place.run(['serve', '--port', '0', ...args], {env});
	await until(() => expect(running.output.stdout).toContain('Token: '));
	const [, url, printed] = /on (\S+)\nToken: (.*)/.exec(running.output.stdout);
	const token = env.INKLING_SERVE_TOKEN ?? printed;
	const post = (suffix, {body, headers, ...options} = {}) =>
		new Promise((resolve, reject) => {
			const all = {method: 'POST', headers: {authorization: `Bearer ${token}`, ...headers}, ...options};
			request(url + suffix, all, async response => {
				const reply = JSON.parse(Buffer.concat(await response.toArray()).toString());
				resolve({status: response.statusCode, headers: response.headers, ...reply});
			})
				.on('error', reject)
				.end(body);
		});
	return {...place, running, url, token, post};
}
