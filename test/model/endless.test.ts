import {Readable} from 'node:stream';
import {expect, test} from 'vitest';
import {modelAt} from '../support/models.ts';
import {chunk, sse} from '../support/server.ts';

const piece = 'lorem ipsum '.repeat(20_000);
const blockDelta = delta => sse({type: 'content_block_delta', index: 0, delta});

const formats = {
	chat: {
		text: () => chunk({content: piece}),
		reasoning: () => chunk({reasoning_content: piece}),
		arguments: () => chunk({tool_calls: [{index: 0, function: {arguments: piece}}]}),
		calls: index => chunk({tool_calls: [{index, id: `c${index}`, function: {name: 'read', arguments: '{}'}}]}),
	},
	messages: {
		text: () => blockDelta({text: piece}),
		reasoning: () => blockDelta({thinking: piece}),
		arguments: () => blockDelta({partial_json: piece}),
		calls: index => sse({type: 'content_block_start', index, content_block: {type: 'tool_use', name: 'read'}}),
	},
	responses: {
		text: () => sse({type: 'response.output_text.delta', delta: piece}),
		reasoning: () => sse({type: 'response.reasoning_text.delta', delta: piece}),
		arguments: () => sse({type: 'response.function_call_arguments.delta', delta: piece}),
		calls: () => sse({type: 'response.output_item.done', item: {type: 'function_call', name: 'read'}}),
	},
};

const causes = {
	text: '8 MB of text',
	reasoning: '8 MB of reasoning',
	arguments: "64 MB of calls' arguments",
	calls: '10000 calls',
};

test.each([
	...Object.entries(formats).flatMap(([wire, kinds]) =>
		Object.entries(kinds).map(([kind, next]) => [kind, wire, next, causes[kind]]),
	),
	['empty events', 'chat', () => sse({}).repeat(1000), '2000000 events'],
	['comments', 'chat', () => `: ${piece}\n`, '256 MB of data'],
])('a stream of endless %s in the %s format is cut off, and not asked for again', async (_, wire, next, cause) => {
	function* endless() {
		for (let index = 0; ; index++) yield next(index);
	}
	const {request, server} = await modelAt([response => Readable.from(endless()).pipe(response.writeHead(200))], {wire});
	await expect(request()).rejects.toThrow(`did not end, and was cut off at the limit of ${cause}`);
	expect(server.requests).toHaveLength(1);
});
