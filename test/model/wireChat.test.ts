import {describe, expect, test} from 'vitest';
import {answer, modelAt, readTool, result, user} from '../support/models.ts';
import {chunk, done, raw, sse} from '../support/server.ts';

const fragments = (...list) => list.map(piece => chunk({tool_calls: [piece]})).join('');
const piece = (name, args, more) => ({function: {name, arguments: args}, ...more});
const stream = (...parts) => raw(parts.join('') + done);
const [a, b] = ['{"path":"a"}', '{"path":"b"}'];

describe('streaming quirks', () => {
	test.each([
		['no index', [piece('read', '{"path":', {id: 'x'}), piece('', '"a"}'), piece('read', b, {id: 'y'})], [a, b]],
		['index 0 for every call', [piece('read', a, {index: 0, id: 'x'}), piece('read', b, {index: 0, id: 'y'})], [a, b]],
		['neither a new index nor an id', [piece('read', a, {index: 0}), piece('read', b, {index: 0})], [a, b]],
		[
			'interleaved, from index 1',
			[piece('read', '', {index: 1}), piece('read', b, {index: 2}), piece('', a, {index: 1})],
			[a, b],
		],
		['the id "null"', [piece('read', a, {index: 0, id: 'null'}), piece('read', b, {index: 1, id: 'null'})], [a, b]],
		['the name in every chunk', [piece('read', '{"path"', {index: 0}), piece('read', ':"a"}', {index: 0})], [a]],
		[
			'a late name, in pieces',
			[piece('', a, {index: 0}), piece('re', '', {index: 0}), piece('ad', '', {index: 0})],
			[a],
		],
		['control tokens in the name', [piece('read<|channel|>commentary', a)], [a]],
		['arguments as an object', [piece('read', {path: 'a'})], [a]],
	])('%s', async (_, pieces, expected) => {
		const {calls} = await (await modelAt([stream(fragments(...pieces), chunk({}, 'stop'))])).ask();
		expect(calls.map(call => [call.name, call.arguments])).toEqual(expected.map(args => ['read', args]));
		expect(new Set(calls.map(call => call.id)).size).toBe(expected.length);
	});

	const hi = chunk({role: '', content: 'hi'});
	test.each([
		['no finish reason', stream(hi)],
		['no [DONE], and no last blank line', raw(hi + chunk({}, 'stop').trimEnd())],
		['a socket that stays open', response => void response.write(hi + done)],
		['comments, pings, empty data and CRLF', stream(': busy\n\nevent: ping\n\ndata:\n\n', hi.replaceAll('\n', '\r\n'))],
		['events parted by one line break', raw(`${hi.trim()}\ndata: [DONE] \n`)],
		['no choices', stream(sse({choices: [], prompt_filter_results: []}), hi)],
		['content in parts', stream(chunk({content: [{type: 'text', text: 'hi'}]}))],
		['one JSON body', raw({choices: [{message: {content: 'hi'}, finish_reason: 'stop'}]})],
	])('%s', async (_, reply) => {
		expect((await (await modelAt([reply])).ask()).text).toBe('hi');
	});

	test.each([
		['neither a finish reason nor [DONE]', raw(hi)],
		['an error event', raw(hi + sse({error: {message: 'busy', code: 502}}))],
		["Groq's error", stream(sse({x_groq: {error: 'over capacity'}}))],
		...['error', 'network_error', 'insufficient_system_resource'].map(why => [why, stream(chunk({}, why))]),
	])('%s is worth a retry', async (_, reply) => {
		await expect((await modelAt([reply])).ask()).rejects.toMatchObject({kind: 'retryable'});
	});

	test('model_length is a cut-off, and a content filter is no answer', async () => {
		const {ask} = await modelAt([stream(chunk({}, 'model_length')), stream(hi, chunk({}, 'content_filter'))]);
		expect((await ask()).cutOff).toBe(true);
		await expect(ask()).rejects.toThrow('content filter');
	});

	const counts = {prompt_tokens: 10, completion_tokens: 2};
	test.each([
		[{usage: {...counts, prompt_tokens_details: {cached_tokens: 4}, cost: 0.5}}, {cached: 4, cost: 0.5}],
		[{usage: {...counts, prompt_cache_hit_tokens: 4}}, {cached: 4}],
		[{choices: [{usage: {...counts, num_cached_tokens: 4}}]}, {cached: 4}],
		[{x_groq: {usage: counts}}, {cached: 0}],
		[{usage: {...counts, total_tokens: 19, cost_in_usd_ticks: 5e9}}, {output: 9, cost: 0.5}],
	])('usage %j is counted once', async (event, expected) => {
		const {usage} = await (await modelAt([stream(sse(event), sse(event))])).ask();
		expect(usage).toMatchObject({input: 10, output: 2, ...expected});
	});
});

describe('what goes back', () => {
	async function secondRequest(reply, options) {
		const {ask, sent} = await modelAt([reply, 'ok'], options);
		const first = await ask();
		await ask([user('hi'), first.message, result(first.calls[0].id)]);
		return {first, back: sent().messages[2]};
	}
	const aCall = fragments(piece('read', a, {id: 'call_1'}));

	test('reasoning, once, in its own field, unless it is forbidden', async () => {
		const reply = stream(chunk({reasoning_content: 'hm', reasoning: 'hm'}), aCall);
		const {first, back} = await secondRequest(reply);
		expect([first.reasoning, back.reasoning_content, back.reasoning]).toEqual(['hm', 'hm', undefined]);
		expect(JSON.stringify((await secondRequest(reply, {provider: 'groq'})).back)).not.toContain('reasoning');
		expect((await secondRequest(stream(aCall), {provider: 'deepseek'})).back.reasoning_content).toBe('');
	});

	test("Mistral's thinking is not the answer", async () => {
		const thinking = chunk({content: [{type: 'thinking', thinking: [{type: 'text', text: 'hm'}]}]});
		expect(await (await modelAt([stream(thinking)])).ask()).toMatchObject({text: '', reasoning: 'hm'});
	});

	test("OpenRouter's details, merged with their signature", async () => {
		const detail = more => chunk({reasoning_details: [{type: 'reasoning.text', index: 0, ...more}]});
		const {back} = await secondRequest(
			stream(detail({text: 'h', signature: ''}), detail({text: 'm'}), detail({signature: 's'}), aCall),
		);
		expect(back.reasoning_details).toEqual([{type: 'reasoning.text', index: 0, text: 'hm', signature: 's'}]);
	});

	test("Gemini's signature goes to Gemini, and to nobody else", async () => {
		const extra_content = {google: {thought_signature: 'sig'}};
		const {first, back} = await secondRequest(stream(aCall, fragments({extra_content})), {provider: 'gemini'});
		expect(back.tool_calls[0].extra_content).toEqual(extra_content);
		const other = await modelAt(['ok'], {provider: 'gemini', model: 'gemini/other'});
		await other.ask([user('hi'), first.message, result('call_1')]);
		expect(other.sent().messages[2].tool_calls[0].extra_content.google.thought_signature).toMatch(/^skip/);
	});

	test("a server's own odd ids", async () => {
		const {back} = await secondRequest(stream(fragments(piece('read', a, {id: 'functions.read:0'}))));
		expect(back.tool_calls[0].id).toBe('functions.read:0');
	});
});

describe('requests', () => {
	test("another model's history is made acceptable, the same way each time", async () => {
		const {ask, sent} = await modelAt(['ok', 'ok'], {provider: 'mistral'});
		const step = () => [
			answer('', [{id: 'functions.read:0', name: 'read', arguments: '{"pa'}]),
			result('functions.read:0'),
		];
		const history = [user('one'), answer(''), user('two'), ...step(), ...step(), user('stop')];
		await ask(history);
		await ask([...history, ...step()]);
		const {messages, stream_options} = sent(0);
		expect(messages.map(({role}) => role).join(' ')).toBe('system user assistant tool assistant tool assistant user');
		expect([messages[1].content, stream_options]).toEqual(['one\n\ntwo', undefined]);
		expect(messages[2].tool_calls[0]).toMatchObject({id: messages[3].tool_call_id, function: {arguments: '{}'}});
		expect(messages[3].tool_call_id).toMatch(/^[a-z0-9]{9}$/);
		expect(messages[3].tool_call_id).not.toBe(messages[5].tool_call_id);
		expect(sent(1).messages.slice(0, messages.length)).toEqual(messages);
	});

	test('carry images, a cap and a temperature', async () => {
		const {ask, sent} = await modelAt(['ok']);
		await ask([user('see', {images: [{mediaType: 'image/png', base64: 'AAAA'}]})], {
			maxOutput: 50,
			temperature: 0.5,
			tools: [],
		});
		expect(sent().messages[1].content[1]).toEqual({type: 'image_url', image_url: {url: 'data:image/png;base64,AAAA'}});
		expect(sent()).toMatchObject({max_tokens: 50, temperature: 0.5});
		expect(sent()).not.toHaveProperty('tools');
	});

	test('schemas lose only what the server refuses', async () => {
		const {ask, sent} = await modelAt(['ok'], {provider: 'gemini'});
		const parameters = {anyOf: [{properties: {const: {const: 1}}}, {properties: {list: {type: 'array'}}}]};
		await ask(undefined, {tools: [{...readTool, parameters}]});
		expect(sent().tools[0].function.parameters).toEqual({
			type: 'object',
			properties: {const: {enum: [1]}, list: {type: 'array', items: {}}},
		});
	});

	test('a refused optional field is left out from then on', async () => {
		const {request, sent} = await modelAt([
			raw({detail: [{loc: ['body', 'stream_options'], msg: 'Extra inputs are not permitted'}]}, 422),
			raw({error: {message: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}, 400),
			raw([{error: {message: 'Unknown name "max_completion_tokens": Cannot find field.'}}], 400),
			'one',
			'two',
		]);
		expect([(await request({maxOutput: 9})).message.text, (await request({maxOutput: 9})).message.text]).toEqual([
			'one',
			'two',
		]);
		expect(sent(2).max_completion_tokens).toBe(9);
		expect(Object.keys(sent())).toEqual(['model', 'messages', 'tools', 'stream']);
	});

	test('a refusal that goes on is reported', async () => {
		const {request, server} = await modelAt(Array(5).fill(raw({error: 'bad stream_options'}, 400)));
		await expect(request()).rejects.toThrow('bad stream_options');
		expect(server.requests).toHaveLength(2);
	});

	const rejected = {
		error: {
			message: 'Failed to call a function.',
			code: 'tool_use_failed',
			failed_generation: '<function=read>{"path": a}',
		},
	};
	test.each([raw(rejected, 400), raw(sse(rejected))])(
		'a call that Groq rejects goes back to the model',
		async reply => {
			const {calls} = await (await modelAt([reply], {provider: 'groq'})).ask();
			expect(calls).toMatchObject([{name: 'read', problem: expect.stringContaining('Failed to call')}]);
		},
	);
});
