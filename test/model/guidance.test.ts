import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';

const act = (action, args) => JSON.stringify({action, ...args});
const answer = text => act('answer', {text});

const servers = {
	'llama.cpp': size => ({
		'/v1/models': {data: [{id: 'scripted', owned_by: 'llamacpp', meta: {n_params: size}}]},
		'/props': {default_generation_settings: {n_ctx: 4096}},
	}),
	Ollama: size => ({
		'/v1/models': {data: [{id: 'scripted', owned_by: 'library'}]},
		'/api/show': {capabilities: ['tools'], model_info: {'general.parameter_count': size}},
	}),
};

/** A scripted model with a window of 4,096 tokens, whose server tells its size. */
async function sized(replies, files, routes = servers['llama.cpp'](1.7e9)) {
	const parts = await setUp(replies, files, routes);
	const shapes = index => parts.server.requests[index].body.response_format?.json_schema.schema.anyOf;
	return {...parts, choices: index => shapes(index)?.map(({properties}) => properties.action.const)};
}

test.each(Object.keys(servers))('a small model on %s is held to one action a reply', async name => {
	const replies = [act('create_file', {file: 'a', content: 'x'}), answer('Made "a".\n\\ é')];
	const {run, read, choices, server} = await sized(replies, {}, servers[name](1.7e9));
	expect(await run(['-p', 'go'])).toMatchObject({code: 0, stdout: 'Made "a".\n\\ é\n'});
	expect(read('a')).toBe('x');
	expect(choices(0)).toEqual(expect.arrayContaining(['create_file', 'run_command', 'answer']));
	expect(choices(0)).not.toContain('check_command');
	expect(server.requests[0].body.tools).toBeUndefined();
	expect(server.lastMessage()).toMatch(/Created a.*The user asked: go/s);
});

test.each([
	['a larger model in the same small window', 8e9, []],
	['a model of unknown size', undefined, []],
	['--tool-calls native', 1.7e9, ['--tool-calls', 'native']],
])('%s gets the prompt, the tools and the results as they are', async (_name, size, flags) => {
	const replies = [call('read_file', {file: 'a.txt'}), 'Done.'];
	const {run, server, choices} = await sized(replies, {'a.txt': 'alpha'}, servers['llama.cpp'](size));
	await run([...flags, '-p', 'Read a.txt']);
	expect([server.lastMessage(0), server.lastMessage(1), choices(0)]).toEqual(['Read a.txt', 'alpha', undefined]);
	expect(server.requests[0].body.tools.map(tool => tool.function.name)).toContain('check_command');
});

test.each(['edit', 'full'])('in %s mode Inkling, in its own name, reads the files that are safe to', async mode => {
	const files = {
		'a.txt': 'alpha',
		'big.txt': 'large\n'.repeat(900),
		'.env': 'hidden',
		'../out.txt': 'outer',
		'no.txt': 'denied',
	};
	const {run, server} = await sized([answer('Done.')], files);
	const prompt = 'Compare big.txt, .env, ../out.txt, none.txt, no.txt and `a.txt`.';
	const {code, stderr} = await run(['--mode', mode, '--deny', 'Read(no.txt)', '-p', prompt]);
	expect(code).toBe(0);
	expect(stderr).toContain('Inkling reads a.txt for this small model.');
	expect(server.requests[0].body.messages.map(message => message.role)).toEqual(['system', 'user']);
	expect(server.lastMessage()).toContain('a.txt now contains:\n```\nalpha\n```');
	expect(server.lastMessage()).not.toMatch(/large|hidden|outer|denied/);
});

test('requests still only grow, across turns too', async () => {
	const replies = [act('search'), answer('One.'), answer('Two.')];
	const {run, server} = await sized(replies, {'a.txt': 'alpha'});
	await run(['-p', 'Look at a.txt']);
	await run(['-c', '-p', 'And now?']);
	const [first, second, third] = server.requests.map(({body}) => body.messages);
	expect(second.slice(0, first.length)).toEqual(first);
	expect(third).toEqual([
		...second,
		{role: 'assistant', content: '{"action": "answer", "text": "One."}'},
		{role: 'user', content: 'And now?'},
	]);
});

test('a call that was just repeated is not offered again', async () => {
	const create = act('create_file', {file: 'a', content: 'x'});
	const {run, choices} = await sized([create, create, answer('Made it.')]);
	await run(['-p', 'go']);
	expect([0, 1, 2].map(index => choices(index).includes('create_file'))).toEqual([true, true, false]);
});

test.each([
	['plain words', 'Just words.', 'Just words.\n'],
	['a raw line break', '{"action": "answer", "text": "a\nb"}', 'a\nb\n'],
])('an answer with %s, from a server that ignores the schema, is shown', async (_name, reply, stdout) => {
	const {run} = await sized([reply]);
	expect(await run(['-p', 'go'])).toMatchObject({code: 0, stdout});
});

test.each([
	['Where is the parser?', false],
	['Can you fix the parser?', true],
	['Why does it fail? Fix it.', true],
])('for %j, offering a change of files is %s', async (prompt, offered) => {
	const {run, choices} = await sized([answer('Here.')]);
	await run(['-p', prompt]);
	expect([choices(0).includes('edit_file'), choices(0).includes('search')]).toEqual([offered, true]);
});

test('a cut-off action is not run', async () => {
	const cut = {text: '{"action": "create_file", "file": "a", "content": "x', finish: 'length'};
	const {run, server} = await sized([cut, answer('Sorry.')]);
	const {stdout} = await run(['--output-format', 'json', '-p', 'go']);
	expect(JSON.parse(stdout).files_changed).toEqual([]);
	expect(server.lastMessage()).toContain('output limit');
});
