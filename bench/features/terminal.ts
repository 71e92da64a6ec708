import assert from 'node:assert/strict';
import type {ServerResponse} from 'node:http';
import {setTimeout as sleep} from 'node:timers/promises';
import {call, chunk, done} from '../../test/harness/model.ts';
import {times} from './inputs.ts';
import {median, percentile, type Sample, stopwatch} from './measure.ts';
import {type Feature, type Stage, type Terminal, vastWindow} from './stage.ts';

export const completion: Feature = {
	rows: [{name: '`@` completion, first list'}, {name: '`@` completion, a key (p95)', under: 30}],
	sizes: [10_000, 100_000],
	of: 'files',
	async run(stage, size) {
		const files = stage.inputs.project(stage, size, 0);
		const {sees, type, keys, pid} = stage.terminal();
		await sees('scripted');
		const stop = stopwatch(pid());
		type('@');
		await sees('.ts');
		const first = stop();
		const samples: Sample[] = [];
		for (const file of times(4, () => files[stage.inputs.below(size)] ?? '')) {
			// Without its vowels, a name can only be found the slow way.
			const name = file.slice(file.lastIndexOf('/') + 1);
			const query = samples.length % 2 ? name.replace(/[aeiou]/g, '') : name;
			samples.push(...(await keys(query, '@')));
			await sees(file);
			type('\x7f'.repeat(query.length));
			await sees('› @\n');
		}
		return [first, percentile(samples, 0.95)];
	},
};

export const largeDiff: Feature = {
	rows: [{name: 'Large diff shown for approval'}],
	sizes: [200, 2000],
	of: 'changed lines',
	async run({inputs, write, model, terminal}, size) {
		const lines = times(size, inputs.line);
		write('long.ts', lines.join(''));
		const content = `${lines.map(line => line.replace(/"\w+"/, '"changed"')).join('')}// The last line.\n`;
		const {say, sees, pid, text} = terminal(['--mode', 'ask', ...vastWindow]);
		let stop = stopwatch();
		model.script.push(() => {
			stop = stopwatch(pid());
			return call('write_file', {file: 'long.ts', content});
		});
		await say('Go.');
		await sees('+ // The last line.');
		const sample = stop();
		assert.equal(text().match(/\+ export.*"changed"/g)?.length, size);
		return [sample];
	},
};

/** The CPU for each chunk of an answer that comes at a model's pace. */
async function streamAnswer({model, inputs}: Stage, {say, sees, pid}: Terminal, name: string): Promise<Sample> {
	const pieces = times(300, n => `${inputs.word()}${n % 50 === 49 ? '.\n\n' : ' '}`);
	const sample = new Promise<Sample>(resolve =>
		model.script.push(async (response: ServerResponse) => {
			response.writeHead(200, {'content-type': 'text/event-stream'});
			const stop = stopwatch(pid());
			for (const content of pieces) await sleep(5, response.write(chunk({content})));
			resolve({value: stop().cpu / pieces.length});
			response.end(chunk({content: `End of ${name}.`}, 'stop') + done);
		}),
	);
	await say(`Write ${name}.`);
	await sees(`End of ${name}.`);
	return sample;
}

export const longChat: Feature = {
	rows: [
		{name: 'Long chat: key echo', growth: 1.2},
		{name: 'Long chat: CPU for a streamed chunk', growth: 1.2},
		{name: 'Long chat: idle CPU', unit: 'ms/s', under: 10, growth: Number.POSITIVE_INFINITY},
	],
	sizes: [0, 2000],
	of: 'messages',
	async run(stage, size) {
		const {inputs, model} = stage;
		stage.write('long.ts', inputs.code(size));
		const terminal = stage.terminal(['--max-steps', '2000', ...vastWindow]);
		const step = (n: number) => () => {
			model.requests.length = 0;
			return {text: inputs.sentence(), ...call('read_file', {file: 'long.ts', offset: n + 1, limit: 2})};
		};
		model.script.push(...times(size / 2, step), 'All read.');
		await terminal.say('Go.');
		await terminal.sees('All read.');
		const perChunk = await streamAnswer(stage, terminal, 'the essay');
		assert.ok((model.requests.at(-1)?.body.messages.length ?? 0) > size);
		await sleep(500);
		const stop = stopwatch(terminal.pid());
		await sleep(2000);
		const idle = stop();
		const echo = median(await terminal.keys(times(20, inputs.word).join('').slice(0, 100)));
		return [echo, perChunk, {value: (idle.cpu / idle.value) * 1000}];
	},
};
