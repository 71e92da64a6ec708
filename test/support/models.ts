import {Events} from '../../source/base/events.ts';
import {connect} from '../../source/model/connect.ts';
import {providers} from '../../source/model/providers.ts';
import {requestAnswer} from '../../source/model/request.ts';
import {loadSettings} from '../../source/settings/settings.ts';
import {scratch} from './scratch.ts';
import {raw, scriptedServer, sse} from './server.ts';

export const user = (text, more) => ({role: 'user', text, ...more});
export const answer = (text, calls = [], more = {}) => ({role: 'assistant', text, calls, ...more});
export const result = (callId, text = 'ok') => ({role: 'tool', callId, name: 'read', title: '', status: 'done', text});
export const events = (...list) => raw(list.map(sse).join(''));
export const readTool = {
	name: 'read',
	description: 'Reads.',
	parameters: {type: 'object', properties: {path: {type: 'string'}}},
};

/** Settings in which every provider's address is `server`: `id` at its API, the others at a path that it lacks. */
export const addressesAt = (server, id, wire) =>
	Object.fromEntries(
		Object.keys(providers).map(name => [
			name,
			name === id ? {baseUrl: server.url, wire} : {baseUrl: `${server.url}/absent`},
		]),
	);

/** A real model whose provider is a scripted server. With no `provider`, the server is a plain base URL. */
export async function modelAt(replies, {provider, routes, wire, env, ...overrides} = {}) {
	const server = await scriptedServer(replies, routes);
	const folder = scratch();
	const place = provider
		? {model: `${provider}/m`, providers: addressesAt(server, provider, wire), keys: {[provider]: `key-${provider}`}}
		: {model: 'm', baseUrl: server.url, wire};
	const settings = loadSettings({project: folder.project, env: {...folder.env, ...env}, ...place, ...overrides});
	const bus = new Events();
	const notices = [];
	bus.subscribe(event => notices.push(event.text));
	const model = connect(settings, bus);
	const {signal} = new AbortController();
	async function ask(messages = [user('hi')], more = {}) {
		const streamed = {text: '', reasoning: ''};
		const reply = await model.stream({system: 'Be brief.', messages, tools: [readTool], signal, ...more}, delta => {
			streamed[delta.type] += delta.text;
		});
		const replay = reply.replay && {source: model.source, data: reply.replay};
		// As it would be after being saved and resumed.
		const message = JSON.parse(
			JSON.stringify(answer(streamed.text, reply.calls, {reasoning: streamed.reasoning, replay})),
		);
		return {...reply, ...streamed, message};
	}
	return {
		server,
		settings,
		model,
		notices,
		signal,
		ask,
		/** With every retry. */
		request: more =>
			requestAnswer(
				model,
				{system: 'Be brief.', messages: [user('hi')], tools: [readTool], ...more},
				{toolCalls: 'auto', signal, emit: bus.emit},
			),
		facts: () => model.facts(signal),
		sent: (index = -1) => server.requests.at(index).body,
	};
}
