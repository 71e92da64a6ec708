import {tmpdir} from 'node:os';
import fs from 'fs-extra';
import {afterAll, beforeAll, describe, expect, test} from 'vitest';
import {Events} from '../../source/base/events.ts';
import {localModel} from '../../source/model/local/localModel.ts';
import {loadSettings} from '../../source/settings/settings.ts';

const {INKLING_TEST_GGUF: gguf} = process.env;
if (!gguf) throw new Error('Set INKLING_TEST_GGUF to the path of a small instruct model.');

// These install the real engine from npm and need a small instruct model, so only `npm run test:model` runs them.
describe('a real model', {timeout: 300_000}, () => {
	const user = text => ({role: 'user', text});
	const never = new AbortController().signal;
	let home = '';
	let model;

	beforeAll(async () => {
		home = fs.mkdtempSync(`${tmpdir()}/inkling-test-`);
		const {PATH, NODE_EXTRA_CA_CERTS} = process.env;
		const settings = loadSettings({project: home, env: {HOME: home, PATH, NODE_EXTRA_CA_CERTS}, contextWindow: 512});
		model = localModel(gguf, settings, new Events());
		await model.facts(never);
	}, 300_000);
	afterAll(() => fs.remove(home));

	async function ask(messages, options = {}, onDelta = () => {}) {
		let text = '';
		const request = {system: 'Be brief.', messages, tools: [], signal: never, maxOutput: 8, ...options};
		const reply = await model.stream(request, delta => {
			if (delta.type === 'text') text += delta.text;
			onDelta();
		});
		return {...reply, text};
	}

	test('tells its facts', async () => {
		expect(await model.facts(never)).toEqual({
			window: 512,
			nativeTools: false,
			parameters: expect.any(Number),
		});
	});

	test('stops at the limit, and evaluates only what is new', async () => {
		const question = user('Write a long story about a lighthouse.');
		const first = await ask([question]);
		expect(first).toMatchObject({cutOff: true, usage: {output: 8}});
		const second = await ask([question, {role: 'assistant', text: first.text, calls: []}, user('Go on.')]);
		expect(second.usage.cached).toBeGreaterThanOrEqual(first.usage.input);
		expect(second.usage.cached).toBeLessThan(second.usage.input);
	});

	test('answers concurrent requests each by itself', async () => {
		const repeat = word => ask([user(`Say only this word: ${word}`)], {temperature: 0, maxOutput: 20});
		const alone = [await repeat('apple'), await repeat('river')].map(reply => reply.text);
		expect((await Promise.all(['apple', 'river'].map(repeat))).map(reply => reply.text)).toEqual(alone);
		expect(alone[0]).not.toBe(alone[1]);
	});

	test('refuses what does not fit, and stops an answer short of the end of the window', async () => {
		await expect(ask([user('word '.repeat(600))])).rejects.toMatchObject({kind: 'overflow', window: 512});
		const prompt = `${'word '.repeat(380)}\nWrite a very long story about a lighthouse.`;
		const {cutOff, usage} = await ask([user(prompt)], {temperature: 0, maxOutput: undefined});
		expect(cutOff).toBe(true);
		expect(usage.input + usage.output).toBeLessThan(512);
	});

	test('can be interrupted, and then answers again', async () => {
		const controller = new AbortController();
		const options = {signal: controller.signal, maxOutput: 400};
		await expect(ask([user('Count to 100.')], options, () => controller.abort(new Error('stop')))).rejects.toThrow(
			'stop',
		);
		expect((await ask([user('Say hello.')])).text).not.toBe('');
	});
});
