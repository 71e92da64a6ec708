import fc from 'fast-check';
import {describe, expect, test} from 'vitest';
import {ModelError} from '../../source/model/failures.ts';
import {answer, events, modelAt, result, user} from '../support/models.ts';
import {mutationsOf} from '../support/mutations.ts';
import {sse} from '../support/server.ts';

const text = 'é漢😀';
const json = '{"path":"a"}';
const delta = delta => ({choices: [{delta}]});
const block = (index, content_block, delta) => [
	{type: 'content_block_start', index, content_block},
	{type: 'content_block_delta', index, delta},
];
const item = item => ({type: 'response.output_item.done', item});

const streams = {
	chat: [
		delta({reasoning: 'Hm.', reasoning_details: [{type: 'reasoning.text', index: 0, text: 'Hm.'}]}),
		delta({content: text}),
		delta({content: [{type: 'thinking', thinking: [{text: 'So.'}]}]}),
		delta({tool_calls: [{index: 0, id: 'c1', function: {name: 'read', arguments: ''}}]}),
		delta({tool_calls: [{index: 0, function: {arguments: json}}]}),
		{
			choices: [{finish_reason: 'tool_calls'}],
			usage: {prompt_tokens: 9, completion_tokens: 2, prompt_tokens_details: {cached_tokens: 1}, cost_in_usd_ticks: 5},
		},
	],
	messages: [
		{type: 'message_start', message: {usage: {input_tokens: 9}}},
		...block(0, {type: 'thinking', thinking: ''}, {thinking: 'Hm.', signature: 's'}),
		...block(1, {type: 'text', text: ''}, {text}),
		...block(2, {type: 'tool_use', id: 'c1', name: 'read', input: {}}, {partial_json: json}),
		{type: 'message_delta', delta: {stop_reason: 'tool_use'}, usage: {output_tokens: 2}},
		{type: 'message_stop'},
	],
	responses: [
		item({type: 'reasoning', id: 'r', summary: [], encrypted_content: 'e'}),
		{type: 'response.output_text.delta', delta: text},
		item({type: 'message', content: [{text}]}),
		item({type: 'function_call', call_id: 'c1', name: 'read', arguments: json}),
		{
			type: 'response.completed',
			response: {usage: {input_tokens: 9, output_tokens: 2, input_tokens_details: {cached_tokens: 1}}},
		},
	],
};

describe.each(Object.entries(streams))('%s', (wire, stream) => {
	test('bytes cut anywhere give the same answer', async () => {
		const {ask, server} = await modelAt([], {wire});
		const bytes = Buffer.from(stream.map(sse).join('').replaceAll('\n', '\r\n'));
		const inPieces = size => async response => {
			for (let at = 0; at < bytes.length; at += size) response.write(bytes.subarray(at, at + size));
			response.end();
		};
		for (const size of [1, 2, 3, 7, 50]) {
			server.script.push(inPieces(size));
			expect(await ask()).toMatchObject({text, calls: [{name: 'read', arguments: json}], usage: {input: 9, output: 2}});
		}
	});

	test('any odd field gives an error that names the server, or an answer that can be sent back', async () => {
		const {ask, server} = await modelAt([], {wire});
		const string = expect.any(String);
		await fc.assert(
			fc.asyncProperty(mutationsOf(stream), async mutated => {
				server.script.splice(0, 2, events(...mutated), events(...stream));
				const reply = await ask().catch(error => {
					expect(error).toBeInstanceOf(ModelError);
					expect(error.message).toContain('127.0.0.1');
				});
				if (!reply) return;
				expect(reply.text + reply.reasoning).not.toMatch(/object|true|-1/);
				for (const call of reply.calls) expect(call).toMatchObject({id: string, name: string, arguments: string});
				for (const amount of Object.values(reply.usage ?? {}))
					if (amount !== undefined) expect(Number.isFinite(amount)).toBe(true);
				await ask([user('hi'), reply.message, ...reply.calls.map(call => result(call.id))]);
			}),
			{seed: 1, numRuns: 250},
		);
	});

	test('half a character is never sent', async () => {
		const {ask, sent} = await modelAt([events(...stream)], {wire});
		await ask([user('a\ud83d \\ud83d \\\udc00 😀'), answer('ok'), user('more')]);
		expect(JSON.stringify(sent())).toContain(JSON.stringify('a\ufffd \\ud83d \\\ufffd 😀'));
	});
});

test('calls whose index is null are told apart by their ids', async () => {
	const piece = (id, name, args) => delta({tool_calls: [{index: null, id, function: {name, arguments: args}}]});
	const pieces = [
		piece('a', 'read', '{"path":'),
		piece('b', 'read', '{"path":'),
		piece('a', null, '"a"}'),
		piece('b', null, '"b"}'),
	];
	const {ask} = await modelAt([events(...pieces, streams.chat.at(-1))]);
	expect((await ask()).calls.map(call => call.arguments)).toEqual(['{"path":"a"}', '{"path":"b"}']);
});
