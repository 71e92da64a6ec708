import {createServer} from 'node:http';
import {expect, onTestFinished, test} from 'vitest';
import {declare, example, load} from '../support/declared.ts';

const x = "{{ get('x') }}";

async function serve(respond = (_request, response) => response.end('fine')) {
	const seen = [];
	const server = createServer(async (request, response) => {
		seen.push({url: request.url, headers: request.headers, body: Buffer.concat(await request.toArray()).toString()});
		respond(request, response);
	});
	await new Promise(resolve => server.listen(0, '127.0.0.1', resolve));
	onTestFinished(() => void server.close().closeAllConnections());
	return {url: `http://127.0.0.1:${server.address().port}`, seen};
}

test('the weather example encodes its argument, stays on its path, and runs in plan mode', async () => {
	const {url, seen} = await serve();
	const {use} = await load(example('weather'), {env: {WEATHER_URL: `${url}/`}, mode: 'plan'});
	expect((await use('get_weather', {location: 'São Paulo/?a#b'})).text).toBe('fine');
	expect(seen[0].url).toMatch(/^\/S%C3%A3o%20Paulo%2F%3Fa%23b\?m&format=%25l/);
	for (const location of ['..', '.', '', '../admin', 'a\\..\\b'])
		expect((await use('get_weather', {location})).text).toContain("URL's path");
	expect(seen).toHaveLength(1);
});

test('a POST asks first, and sends typed JSON', async () => {
	const {url, seen} = await serve();
	const y = "{{ get('y') }}";
	const http = {url, method: 'post', query: {y}, headers: {'X-Y': y}, body: {list: [x], note: `is ${y}`, fixed: 1}};
	const files = declare({http}, {x: {type: 'object'}, y: {type: 'string'}});
	expect((await (await load(files, {mode: 'auto'})).use('it', {x: {}})).status).toBe('refused');
	const {use} = await load(files);
	await use('it', {x: {a: '"'}});
	expect((await use('it', {y: 'a\r\nX-Admin: 1'})).status).toBe('failed');
	expect(seen).toMatchObject([{url: '/', headers: {'content-type': 'application/json'}}]);
	expect(JSON.parse(seen[0].body)).toEqual({list: [{a: '"'}], note: 'is ', fixed: 1});
});

test('a form is encoded', async () => {
	const {url, seen} = await serve();
	await (await load(declare({http: {url, method: 'PUT', form: {x}}}))).use('it', {x: 'a&b=c'});
	expect(seen[0].body).toBe('x=a%26b%3Dc');
});

test.for([
	{url: x},
	{url: `http://${x}/a`},
	{url: `http://127.0.0.1${x}`},
	{url: `{{ env('BASE') }}${x}`},
	{url: 'file:///a'},
	{url: 'http://127.0.0.1/', headers: {Host: x}},
	{url: 'http://127.0.0.1/', method: 'POST', body: `{"a": "${x}"}`},
	{url: 'http://127.0.0.1/', heders: {}},
])('%j is an error at load', async http => {
	const {registry, warnings} = await load(declare({http}));
	expect(registry.has('it')).toBe(false);
	expect(warnings).toMatch(/resources\/it.yaml:\d+: /);
});

test('errors, redirects, endless bodies and silence are bounded results', async () => {
	const other = await serve();
	const {url} = await serve((request, response) => {
		const location = {'/near': '/missing', '/far': other.url, '/loop': '/loop'}[request.url];
		if (location) response.writeHead(302, {location}).end();
		if (request.url === '/missing') response.writeHead(404).end('no such thing');
		if (request.url === '/endless') response.write('a'.repeat(100_000));
	});
	const {use} = await load(declare({http: {url: `${url}/${x}`, timeout: 2}}));
	expect(await use('it', {x: 'near'})).toMatchObject({status: 'failed', text: 'HTTP 404 Not Found\nno such thing'});
	for (const x of ['far', 'loop']) expect((await use('it', {x})).text).toContain('not followed');
	expect(other.seen).toEqual([]);
	expect((await use('it', {x: 'endless'})).text).toMatch(/^a+\n\[The response was cut/);
	expect((await use('it', {x: 'silent'})).text).toContain('Timed out');
});
