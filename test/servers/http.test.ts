import {expect, test} from 'vitest';
import {isRunning} from '../commands/processes.ts';
import {setUp} from '../support/cli.ts';
import {call, raw} from '../support/server.ts';
import {endless, serving, until} from './support.ts';

test('a prompt in q runs a turn, and the reply has the answer and the calls', async () => {
	const {post, read, server, url} = await serving([call('create_file', {file: 'a.txt', content: 'hi'}), 'Made it.']);
	const reply = await post('?q=Make%20a+file,%20s%27il%20te%20pla%C3%AEt?', {
		headers: {'content-type': 'application/json'},
	});
	expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/api\/v1\/tools$/);
	expect(server.lastMessage(0)).toBe("Make a file, s'il te plaît?");
	expect(reply).toMatchObject({status: 200, success: true, data: {result: 'Made it.', files_changed: ['a.txt']}});
	expect(reply.data.llm_response.message).toEqual({
		content: 'Made it.',
		tool_calls: [
			{
				id: expect.any(String),
				function: {name: 'create_file', arguments: '{"file":"a.txt","content":"hi"}'},
				status: 'done',
				result: expect.stringContaining('Created a.txt'),
			},
		],
	});
	expect(read('a.txt')).toBe('hi');
});

test('a JSON body carries the prompt too, and each request is a conversation of its own', async () => {
	const {post, server, run} = await serving(['One.', 'Two.', 'Three.']);
	const first = await post('', {body: '{"q": "first"}'});
	const second = await post('/', {body: '\ufeff{\r\n"prompt": "second"\r\n}\r\n'});
	expect([first.data.result, second.data.result]).toEqual(['One.', 'Two.']);
	expect(server.requests[1].body.messages.slice(1)).toEqual([{role: 'user', content: 'second'}]);
	await run(['-r', first.data.session_id, '-p', 'go on']);
	expect(server.requests[2].body.messages.slice(1).map(each => each.content)).toEqual(['first', 'One.', 'go on']);
});

test('a bad request gets its status and its cause, and never reaches the model', async () => {
	const {post, server, token} = await serving(['Still here.']);
	const large = JSON.stringify({q: 'x'.repeat(5 * 2 ** 20)});
	const cases = [
		[401, 'Authorization: Bearer', '?q=hi', {headers: {authorization: ''}}],
		[401, 'token is wrong', '?q=hi', {headers: {authorization: `Bearer ${token}0`}}],
		[403, 'Host', '?q=hi', {headers: {host: 'localhost.example.test'}}],
		[403, 'Origin', '?q=hi', {headers: {origin: 'http://127.0.0.1.example.test'}}],
		[403, 'Origin', '?q=hi', {headers: {origin: 'null'}}],
		[404, 'POST /api/v1/tools', '/more?q=hi'],
		[405, 'only POST', '?q=hi', {method: 'GET'}],
		[400, 'no prompt', '?q=%20'],
		[400, 'more than one', '?q=hi', {body: '{"q": "ho"}'}],
		[400, 'must be JSON', '', {body: 'q=hi'}],
		[400, 'expected string', '', {body: '{"q": 1}'}],
		[400, '"mode"', '', {body: '{"q": "hi", "mode": "full"}'}],
		[400, 'utf-8', '', {body: Buffer.from('{"q": "caf\xe9"}', 'latin1')}],
		[431, 'in the body', `?q=${'x'.repeat(20_000)}`],
		[400, 'percent-encoded', '', {path: '/api/v1/tools?q=café'}],
		[413, '4 MB', '', {body: large}],
		[413, '4 MB', '', {body: large, headers: {'transfer-encoding': 'chunked'}}],
	];
	for (const [status, cause, suffix, options] of cases)
		expect(await post(suffix, options)).toMatchObject({status, success: false, error: expect.stringContaining(cause)});
	expect(server.requests).toEqual([]);
	const headers = {host: 'LocalHost:8080', origin: 'http://localhost:3000', authorization: `bearer ${token}`};
	expect((await post('?q=hi', {headers})).data.result).toBe('Still here.');
});

test('a token from the environment is neither printed nor passed to commands', async () => {
	const env = {INKLING_SERVE_TOKEN: 'dummy-token', OTHER: 'visible'};
	const {post, server, running} = await serving(
		[call('run_command', {command: 'env'}), 'Done.'],
		{},
		{args: ['--mode', 'full'], env},
	);
	expect((await post('?q=hi')).status).toBe(200);
	expect(server.lastMessage()).toContain('OTHER=visible');
	expect(server.lastMessage() + running.output.stdout + running.output.stderr).not.toContain('dummy-token');
});

test('what would ask is refused, and a project is not trusted, as in a pipe', async () => {
	const files = {'a.txt': 'keep', '.inkling/settings.json': '{"mode": "full"}'};
	const {post, exists, running} = await serving([call('delete_file', {file: 'a.txt'}), 'I may not.'], files);
	const {status, data} = await post('?q=delete');
	expect([status, exists('a.txt')]).toEqual([200, true]);
	expect(data.permission_denials).toMatchObject([{tool_name: 'delete_file', tool_input: {file: 'a.txt'}}]);
	await until(() => expect(running.output.stderr).toMatch(/not trusted.*To allow it/s));
});

test('a turn that ends badly says why, and what it had done', async () => {
	const edit = call('write_file', {file: 'a.txt', content: 'new'});
	const replies = [edit, raw({error: {message: 'no such model'}}, 400), edit, edit];
	const {post} = await serving(replies, {}, {args: ['--max-steps', '2']});
	expect(await post('?q=one')).toMatchObject({
		status: 502,
		success: false,
		error: expect.stringContaining('no such model'),
		data: {files_changed: ['a.txt']},
	});
	expect(await post('?q=two')).toMatchObject({status: 422, success: false, data: {subtype: 'error_max_turns'}});
});

test('hanging up stops that turn, running or waiting, and no other', async () => {
	const slow = endless();
	const {post, server} = await serving([slow, 'For the one who stayed.']);
	const [running, waiting] = [new AbortController(), new AbortController()];
	const gone = [post('?q=first', {signal: running.signal}).catch(() => 'gone')];
	await until(() => expect(slow.state.started).toBe(true));
	gone.push(post('?q=second', {signal: waiting.signal}).catch(() => 'gone'));
	const stayed = post('?q=third');
	// A reply to a later request shows that the server has seen what came before it.
	await post('');
	waiting.abort();
	await post('');
	expect(slow.state.closed).toBe(false);
	running.abort();
	expect((await stayed).data.result).toBe('For the one who stayed.');
	expect([slow.state.closed, ...(await Promise.all(gone))]).toEqual([true, 'gone', 'gone']);
	expect(server.requests.map((_, index) => server.lastMessage(index))).toEqual(['first', 'third']);
});

test('requests at the same time keep their own changes, and are undone one by one', async () => {
	const names = ['a', 'b', 'c'];
	const model = (_response, {messages}) =>
		messages.length > 2
			? `Made ${messages[1].content}.`
			: call('run_command', {command: `touch ${messages[1].content}`});
	const {post, run, exists} = await serving(Array(6).fill(model), {}, {args: ['--mode', 'full']});
	const replies = await Promise.all(names.map(name => post(`?q=${name}`)));
	expect(replies.map(({data}) => [data.result, data.files_changed])).toEqual(
		names.map(name => [`Made ${name}.`, [name]]),
	);
	for (const left of [2, 1, 0]) {
		await run(['undo']);
		expect(names.filter(exists)).toHaveLength(left);
	}
});

test('a background command ends with its request', async () => {
	const start = call('run_command', {command: 'echo $$ > pid; exec sleep 600', background: true});
	const {post, read} = await serving(
		[start, call('run_command', {command: 'until [ -s pid ]; do sleep 0.05; done'}), 'Started.'],
		{},
		{args: ['--mode', 'full']},
	);
	await post('?q=start');
	expect(read('pid')).toMatch(/^\d+\n$/);
	expect(isRunning(read('pid'))).toBe(false);
});

test('a full line is refused, and Ctrl+C answers everyone who is in it', async () => {
	const {post, running} = await serving([endless()]);
	const replies = Array.from({length: 33}, () => post('?q=hi'));
	expect(await Promise.race(replies)).toMatchObject({status: 429, headers: {'retry-after': '5'}});
	running.child.kill('SIGINT');
	expect((await Promise.all(replies)).filter(reply => reply.status === 503)).toHaveLength(32);
	expect((await running).code).toBe(130);
});

test('a port or token that cannot work is a usage error', async () => {
	const {run, server} = await setUp();
	const cases = [
		[['serve', '--port', new URL(server.url).port], 'is in use'],
		[['serve', '--port', '70000'], 'from 0 to 65535'],
		[['--port', '0', 'hello'], 'only with inkling serve'],
		[['serve', '--port', '0'], 'printable ASCII', {INKLING_SERVE_TOKEN: 'two words'}],
	];
	for (const [args, cause, env] of cases)
		expect(await run(args, {env})).toEqual({code: 2, stdout: '', stderr: expect.stringContaining(cause)});
});
