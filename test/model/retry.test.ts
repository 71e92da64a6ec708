import {getEventListeners} from 'node:events';
import {createServer, request} from 'node:http';
import {describe, expect, onTestFinished, test} from 'vitest';
import {assistantIn} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {modelAt} from '../support/models.ts';
import {call, chunk, raw} from '../support/server.ts';

const busy = (headers = {'retry-after-ms': '1'}) => raw({error: 'busy'}, 429, headers);
const dropped = text => response => void response.write(text, () => response.destroy());

test('a retried answer is shown once, and its call runs once', async () => {
	const args = {file: 'a.txt', old_text: 'x', new_text: 'xx'};
	const whole = chunk({
		tool_calls: [{index: 0, id: 'c', function: {name: 'edit_file', arguments: JSON.stringify(args)}}],
	});
	const {run, read} = await setUp(
		[dropped(whole), call('edit_file', args), dropped(chunk({content: 'All d'})), 'All done.'],
		{'a.txt': 'x'},
	);
	const lines = (await run(['--output-format', 'stream-json', '-p', 'go'])).stdout.trim().split('\n');
	const ofType = type => lines.map(line => JSON.parse(line)).filter(event => event.type === type);
	expect([ofType('retry').length, ofType('tool_result').length, read('a.txt')]).toEqual([2, 1, 'xx']);
	expect(
		ofType('text')
			.map(event => event.text)
			.join(''),
	).toBe('All done.');
});

test('retries have an end', async () => {
	const {run, server} = await setUp(Array(9).fill(busy()));
	expect(await run(['-p', 'go'])).toMatchObject({
		code: 1,
		stdout: '',
		stderr: expect.stringContaining('Gave up after 6'),
	});
	expect(server.requests).toHaveLength(6);
});

test('a very long wait is reported, not sat out', async () => {
	const {run} = await setUp([busy({'retry-after': '3600'})]);
	expect(await run(['-p', 'go'])).toMatchObject({code: 1, stderr: expect.stringContaining('60 minutes')});
});

test.each([
	[busy({'retry-after': '90'}), 90_000],
	[busy({'retry-after': '90', 'retry-after-ms': '80000'}), 80_000],
	[raw([{error: {message: 'slow down', details: [{retryDelay: '45.8s'}]}}], 429), 45_800],
])('the wait is the one asked for, and can be interrupted', async (reply, delayMs) => {
	const {assistant, events} = assistantIn(await setUp([reply]));
	const turn = assistant.chat.send('go').catch(() => {});
	await expect.poll(() => events.find(event => event.type === 'retry')).toMatchObject({delayMs});
	assistant.chat.interrupt();
	await turn;
	expect(events.at(-1)).toMatchObject({type: 'turn_end', outcome: 'interrupted'});
});

test("requests leave nothing behind on the turn's signal", async () => {
	const {ask, signal} = await modelAt([busy(), 'ok']);
	await expect(ask()).rejects.toThrow('busy');
	await ask();
	await expect.poll(() => getEventListeners(signal, 'abort')).toEqual([]);
});

describe('a proxy', () => {
	/** Passes every request to `server`, whatever host it names, and turns every tunnel down. */
	async function proxyTo(server) {
		const seen = [];
		const proxy = createServer((incoming, response) => {
			seen.push(`${incoming.method} ${incoming.url}`);
			const {method, headers} = incoming;
			const onward = request(new URL(new URL(incoming.url).pathname, server.url), {method, headers}, answer =>
				answer.pipe(response.writeHead(answer.statusCode)),
			);
			incoming.pipe(onward);
		}).on('connect', (incoming, socket) => {
			seen.push(`CONNECT ${incoming.url}`);
			socket.end('HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n');
		});
		await new Promise(resolve => proxy.listen(0, '127.0.0.1', resolve));
		onTestFinished(() => void proxy.close().closeAllConnections());
		return {seen, url: `http://127.0.0.1:${proxy.address().port}`};
	}

	test('carries remote requests but not loopback ones, and a remote list is asked for once', async () => {
		const {run, server} = await setUp(['one', 'two', 'three'], {}, {'/v1/models': {data: [{id: 'scripted'}]}});
		const {url, seen} = await proxyTo(server);
		const options = {env: {HTTP_PROXY: url}};
		for (const text of ['one\n', 'two\n']) {
			expect((await run(['--base-url', 'http://model.invalid/v1', '-p', 'go'], options)).stdout).toBe(text);
		}
		expect((await run(['-p', 'go'], options)).stdout).toBe('three\n');
		const post = 'POST http://model.invalid/v1/chat/completions';
		expect(seen).toEqual(['GET http://model.invalid/v1/models', post, post]);
	});

	test('is asked for a tunnel to an https address, and its refusal is reported', async () => {
		const {run, server} = await setUp();
		const {url, seen} = await proxyTo(server);
		const result = await run(['--base-url', 'https://model.invalid/v1', '-p', 'go'], {env: {https_proxy: url}});
		expect(result).toMatchObject({code: 1, stderr: expect.stringMatching(/407.*HTTPS_PROXY/)});
		expect(new Set(seen)).toEqual(new Set(['CONNECT model.invalid:443']));
	});
});
