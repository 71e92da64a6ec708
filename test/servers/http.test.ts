import {once} from 'node:events';
import {connect} from 'node:net';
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
	const {status, success, error, data} = await post('?q=delete');
	expect([status, success, data.is_error, exists('a.txt')]).toEqual([200, false, true, true]);
	expect(error).toBe('An action was refused: Delete a.txt');
	expect(data.permission_denials).toMatchObject([{tool_name: 'delete_file', tool_input: {file: 'a.txt'}}]);
	await until(() => expect(running.output.stderr).toMatch(/not trusted.*To allow it/s));
});

test('no request is a success while the project’s check is skipped', async () => {
	const {post} = await serving(['One.', 'Two.'], {'.inkling/settings.json': '{"check": "true"}'});
	for (const query of ['?q=one', '?q=two'])
		expect(await post(query)).toMatchObject({success: false, error: expect.stringContaining('--trust')});
});

test('a red check or a failed change is no success, and the next request starts afresh', async () => {
	const replies = [
		'Fixed.',
		'Fixed.',
		call('edit_file', {file: 'b', old_text: 'x', new_text: 'y'}),
		'Fixed.',
		'Hello.',
	];
	const {post, write} = await serving(replies, {}, {args: ['--check', 'test -e a']});
	expect(await post('?q=one')).toMatchObject({status: 422, error: expect.stringContaining('check fails')});
	write('a', '');
	expect(await post('?q=two')).toMatchObject({status: 422, error: expect.stringContaining('last change failed')});
	expect(await post('?q=three')).toMatchObject({status: 200, success: true, data: {checks: [{passed: true}]}});
});

const headOf = (token, rest = 'Content-Length: 0') =>
	`POST /api/v1/tools?q=hi HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n${rest}\r\n\r\n`;

test('a client that reads only after sending everything still gets its refusal', async () => {
	const {url, token} = await serving([]);
	const body = 'x'.repeat(20 * 2 ** 20);
	const closing = `Connection: close\r\nContent-Length: ${body.length}`;
	for (const [status, text] of [
		[413, headOf(token, closing) + body],
		[401, headOf('wrong', closing) + body],
		[431, headOf(token, `Padding: ${body}`)],
	]) {
		const socket = connect(new URL(url).port, '127.0.0.1').pause();
		expect(await new Promise(resolve => socket.on('error', resolve).write(text, resolve))).toBeFalsy();
		expect((await socket.toArray()).join('')).toMatch(`HTTP/1.1 ${status}`);
	}
});

test('those who hang up free their places, also several on one connection', async () => {
	const slow = endless();
	const {post, url, token, server} = await serving([slow, 'At last.']);
	const running = new AbortController();
	void post('?q=first', {signal: running.signal}).catch(() => {});
	await until(() => expect(slow.state.started).toBe(true));
	const socket = connect(new URL(url).port, '127.0.0.1').resume();
	await new Promise(resolve => socket.write(headOf(token).repeat(31), resolve));
	await post('');
	expect((await post('?q=full')).status).toBe(429);
	await once(socket.end(), 'close');
	const late = post('?q=late');
	await post('');
	running.abort();
	expect([(await late).status, server.lastMessage(1)]).toEqual([200, 'late']);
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
