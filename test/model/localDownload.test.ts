import {execFileSync} from 'node:child_process';
import {randomBytes} from 'node:crypto';
import {createServer} from 'node:http';
import path from 'node:path';
import fs from 'fs-extra';
import {describe, expect, onTestFinished, test} from 'vitest';
import {UsageError} from '../../source/base/errors.ts';
import {Events} from '../../source/base/events.ts';
import {sha256} from '../../source/base/text.ts';
import {hasEngine, installEngine} from '../../source/model/local/engine.ts';
import {localModel} from '../../source/model/local/localModel.ts';
import {findWeights} from '../../source/model/local/weights.ts';
import {loadSettings} from '../../source/settings/settings.ts';
import {needs, scratch} from '../support/scratch.ts';
import {raw} from '../support/server.ts';

const never = new AbortController().signal;
const weights = () => Buffer.concat([Buffer.from('GGUF'), randomBytes(300_000)]);
const filesIn = folder => fs.readdirSync(folder, {recursive: true}).filter(name => /\.(gguf|part)$/.test(name));

async function listen(handle) {
	const requests = [];
	const server = createServer((request, response) => {
		requests.push({url: decodeURIComponent(request.url), ...request.headers});
		handle(decodeURIComponent(request.url), response, request.headers);
	});
	await new Promise(resolve => server.listen(0, '127.0.0.1', resolve));
	onTestFinished(() => void server.close().closeAllConnections());
	return {url: `http://127.0.0.1:${server.address().port}`, requests};
}

/** A hub that lists one file a page and redirects to a storage host. `mishaps` replace that host's first answers. */
async function hubWith(files, {mishaps = [], listed = {}, repository = 'acme/tiny'} = {}) {
	const storage = await listen((url, response, {range}) => {
		const content = files[url.slice(1)];
		if (mishaps.length > 0) return mishaps.shift()(response, content);
		response.writeHead(range ? 206 : 200).end(content.subarray(Number(range?.match(/\d+/) ?? 0)));
	});
	const entries = Object.entries(files).map(([path, content]) => ({
		path,
		size: content.length,
		lfs: {oid: sha256(content)},
		...listed,
	}));
	const hub = await listen((url, response) => {
		const [, file] = url.split(`/${repository}/resolve/main/`);
		if (file) return raw('', 302, {location: `${storage.url}/${encodeURI(file)}`})(response);
		if (!url.startsWith(`/api/models/${repository}/tree/main`)) return raw({error: 'no'}, 401)(response);
		const page = Number(url.split('cursor=')[1] ?? 0);
		const link = `<${hub.url}/api/models/${repository}/tree/main?cursor=${page + 1}>; rel="next"`;
		raw([entries[page]], 200, entries[page + 1] ? {link} : {})(response);
	});
	const folder = scratch();
	const settings = loadSettings({
		project: folder.project,
		env: {...folder.env, HF_ENDPOINT: hub.url, HF_TOKEN: 'dummy'},
	});
	const events = [];
	const find = (spec, signal = never) => findWeights(spec, settings, signal, event => events.push(event));
	async function get(spec, signal) {
		const {file, missing} = await find(spec, signal);
		await missing?.fetch();
		return file;
	}
	return {...folder, settings, hub, storage, events, find, get};
}

const half = (response, content) => response.writeHead(200).write(content.subarray(0, 150_000));
const cut = (response, content) =>
	response.writeHead(200).write(content.subarray(0, 150_000), () => response.socket.end());

describe('weights', () => {
	test('are downloaded once, and the token goes only to the hub', async () => {
		const files = {'tiny.Q8_0.gguf': weights(), 'tiny.Q4_K_M.gguf': weights(), 'README.md': Buffer.from('hi')};
		const {get, hub, storage, events} = await hubWith(files);
		const file = await get('acme/tiny');
		expect(sha256(fs.readFileSync(file))).toBe(sha256(files['tiny.Q4_K_M.gguf']));
		expect(events).toContainEqual({
			type: 'progress',
			label: 'Downloading tiny.Q4_K_M.gguf',
			done: 300_004,
			total: 300_004,
		});
		expect(new Set(hub.requests.map(request => request.authorization))).toEqual(new Set(['Bearer dummy']));
		expect(storage.requests.map(request => request.authorization)).toEqual([undefined]);
		hub.requests.length = 0;
		expect(await get('Acme/Tiny:q4_k_m')).toBe(file);
		expect(hub.requests).toEqual([]);
	});

	test.each([
		['acme/tiny:f16', ['t-F16.gguf']],
		['hf.co/acme/tiny:Q4_K', ['t-Q4_K.gguf']],
		['acme/tiny:t-BF16.gguf', ['t-BF16.gguf']],
		['acme/tiny:Q8_0', ['big/t-Q8_0-00001-of-00002.gguf', 'big/t-Q8_0-00002-of-00002.gguf']],
	])('%s picks its files', async (spec, expected) => {
		const names = ['mmproj-F16', 't-BF16', 't-F16', 't-Q4_K_M', 't-Q4_K', 'big/t-Q8_0-00002-of-00002'];
		const files = Object.fromEntries([...names, 'big/t-Q8_0-00001-of-00002'].map(name => [`${name}.gguf`, weights()]));
		const {get, settings} = await hubWith(files);
		const folder = path.join(settings.folders.data, 'models/acme/tiny');
		expect(await get(spec)).toBe(path.join(folder, expected[0]));
		expect(filesIn(folder).sort()).toEqual(expected);
	});

	test('an interrupted download resumes in the next run', async () => {
		const files = {'t.gguf': weights()};
		const {get, find, storage, home} = await hubWith(files, {mishaps: [half]});
		const controller = new AbortController();
		const first = get('acme/tiny', controller.signal);
		await expect.poll(() => fs.statSync(path.join(home, filesIn(home)[0])).size).toBe(150_000);
		controller.abort(new Error('stop'));
		await expect(first).rejects.toThrow('stop');
		expect((await find('acme/tiny')).missing.description).toContain('the last');
		expect(sha256(fs.readFileSync(await get('acme/tiny')))).toBe(sha256(files['t.gguf']));
		expect(storage.requests.at(-1).range).toBe('bytes=150000-');
	});

	test.each([
		['resumes', [cut]],
		['starts again where ranges are ignored', [cut, (response, content) => response.end(content)]],
	])('a broken connection %s', async (_, mishaps) => {
		const files = {'t.gguf': weights()};
		const {get, storage} = await hubWith(files, {mishaps});
		expect(sha256(fs.readFileSync(await get('acme/tiny')))).toBe(sha256(files['t.gguf']));
		expect(storage.requests[1].range).toMatch(/^bytes=[1-9]/);
	});

	test('two downloads at once leave one whole file', async () => {
		const files = {'t.gguf': weights()};
		const {get, home} = await hubWith(files);
		const [file] = await Promise.all([get('acme/tiny'), get('acme/tiny')]);
		expect(sha256(fs.readFileSync(file))).toBe(sha256(files['t.gguf']));
		expect(filesIn(home)).toHaveLength(1);
	});

	test.each([
		['damage', 'acme/tiny', {mishaps: [response => response.end(weights())]}, /arrived damaged/],
		['a full disk', 'acme/tiny', {listed: {size: 2 ** 52}}, /needs \d+ MB .* are free/],
		['an unknown name', 'acme/other', {}, /HTTP 401.*check the name.*HF_TOKEN/],
		['an unknown quantization', 'acme/tiny:Q2_K', {}, /has no Q2_K.*t-Q8_0\.gguf/],
		['a repository with no GGUF', 'acme/tiny', {listed: {path: 'model.safetensors'}}, /no GGUF files/],
		['a file outside the repository', 'acme/tiny', {listed: {path: '../../t.gguf'}}, /no GGUF files/],
	])('%s is named, and nothing is kept', async (_, spec, options, message) => {
		const {get, home} = await hubWith({'t-Q8_0.gguf': weights()}, options);
		await expect(get(spec)).rejects.toThrow(message);
		expect(filesIn(home)).toEqual([]);
	});

	test('a path is used where it lies', async () => {
		const {get, write, at, home, hub} = await hubWith({});
		for (const file of ['models/a.gguf', `${home}/b.gguf`]) write(file, weights());
		write('page.gguf', '<html>');
		for (const spec of ['models/a.gguf', './models/a.gguf', at('models/a.gguf'), at('models/a.gguf').slice(1)])
			expect(await get(spec)).toBe(at('models/a.gguf'));
		expect(await get('~/b.gguf')).toBe(`${home}/b.gguf`);
		await expect(get('page.gguf')).rejects.toThrow('is not a GGUF file');
		await expect(get('models/none.gguf')).rejects.toThrow(UsageError);
		expect(hub.requests).toEqual([]);
	});
});

/** A registry of empty packages. The engine's has an install script, and a CUDA build that it could do without. */
async function registryFor({root, settings}, state = {}) {
	const manifestOf = name => ({
		name,
		version: '3.22.3',
		scripts: {postinstall: `touch ${root}/script-ran`},
		optionalDependencies: name === 'node-llama-cpp' ? {'@node-llama-cpp/cuda': '3.22.3'} : {},
	});
	const registry = await listen((url, response) => {
		const name = url.slice(1).replace(/\.tgz$/, '');
		if (state.silent) return;
		if (state.missing) return raw({}, 404)(response);
		const dist = {tarball: `${registry.url}/${name}.tgz`};
		if (!url.endsWith('.tgz')) return raw({name, versions: {'3.22.3': {...manifestOf(name), dist}}})(response);
		fs.outputJsonSync(`${root}/package/package.json`, manifestOf(name));
		response.end(execFileSync('tar', ['-czf', '-', '-C', root, 'package']));
	});
	settings.env.npm_config_registry = registry.url;
	return registry;
}

describe('the engine', () => {
	test('two installs at once leave one, with one build, and run no script', async context => {
		needs(context, 'npm');
		const place = await hubWith({});
		await registryFor(place);
		await Promise.all([installEngine(place.settings, never), installEngine(place.settings, never)]);
		const parent = path.join(place.settings.folders.data, 'engine');
		const [installed, ...others] = fs.readdirSync(parent);
		expect(others).toEqual([]);
		expect(fs.readdirSync(path.join(parent, installed, 'node_modules/@node-llama-cpp'))).toEqual([
			expect.stringContaining(process.arch),
		]);
		expect(place.exists('../script-ran')).toBe(false);
	});

	test('an interrupted install leaves nothing, and the next one works', async context => {
		needs(context, 'npm');
		const place = await hubWith({});
		const state = {silent: true};
		const {requests} = await registryFor(place, state);
		const controller = new AbortController();
		const first = installEngine(place.settings, controller.signal);
		await expect.poll(() => requests.length).toBeGreaterThan(0);
		controller.abort(new Error('stop'));
		await expect(first).rejects.toThrow('stop');
		expect(fs.readdirSync(path.join(place.settings.folders.data, 'engine'))).toEqual([]);
		state.silent = false;
		await installEngine(place.settings, never);
		expect(hasEngine(place.settings)).toBe(true);
	});

	test('both sizes are stated first, and no weights are fetched without an engine', async context => {
		needs(context, 'npm');
		const options = {repository: 'unsloth/Qwen3-4B-Instruct-2507-GGUF', listed: {size: 3 * 2 ** 20}};
		const place = await hubWith({'Qwen3-4B-Instruct-2507-Q4_K_M.gguf': weights()}, options);
		const {requests} = await registryFor(place, {missing: true});
		const events = new Events();
		const notices = [];
		events.subscribe(({text}) => notices.push([text, requests.length]));
		await expect(localModel('', place.settings, events).facts(never)).rejects.toThrow(/Cannot install.*404/);
		expect(notices).toEqual([[expect.stringMatching(/node-llama-cpp .*50 MB.*Q4_K_M\.gguf \(3 MB/), 0]]);
		expect(place.storage.requests).toEqual([]);
	});
});
