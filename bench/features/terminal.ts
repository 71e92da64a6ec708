import assert from 'node:assert/strict';
import type {ServerResponse} from 'node:http';
import {setTimeout as sleep} from 'node:timers/promises';
import {call, chunk, done} from '../../test/harness/model.ts';
import {times} from './inputs.ts';
import {median, percentile, type Sample, stopwatch} from './measure.ts';
import {type Feature, inPieces, type Stage, type Terminal, vastWindow} from './stage.ts';

const completion: Feature = {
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

const largeDiff: Feature = {
	rows: [{name: 'Large diff shown for approval'}],
	sizes: [200, 2000],
	of: 'changed lines',
	async run({inputs, write, terminal}, size) {
		const lines = times(size, inputs.line);
		write('long.ts', lines.join(''));
		const content = `${lines.map(line => line.replace(/"\w+"/, '"changed"')).join('')}// The last line.\n`;
		const {answer, text} = terminal(['--mode', 'ask', ...vastWindow]);
		const sample = await answer([call('write_file', {file: 'long.ts', content})], '+ // The last line.');
		assert.equal(text().match(/\+ export.*"changed"/g)?.length, size);
		return [sample];
	},
};

const longAnswer: Feature = {
	rows: ['a paragraph', 'a code block', 'a list', 'a table'].map(kind => ({name: `Long answer shown: ${kind}`})),
	sizes: [500, 5000],
	of: 'lines or sentences',
	async run({inputs, terminal}, size) {
		const answers = [
			times(size, inputs.sentence).join(' '),
			`\`\`\`ts\n${inputs.code(size)}\`\`\``,
			times(size, () => `- **${inputs.word()}** ${inputs.sentence()}`).join('\n'),
			`| a | b |\n|---|---|\n${times(size, n => `| ${n} | ${inputs.word()} |`).join('\n')}`,
		];
		const {answer, text} = terminal(vastWindow);
		const samples: Sample[] = [];
		for (const [n, body] of answers.entries())
			samples.push(await answer([inPieces(`${body}\n\nEnd of ${n}.`, 20)], `End of ${n}.`));
		assert.ok(text().split('\n').length > 3.5 * size);
		return samples;
	},
};

/** The CPU for each chunk of an answer that comes at a model's pace. */
async function cpuPerChunk({inputs}: Stage, {answer, pid}: Terminal): Promise<Sample> {
	const pieces = times(300, n => `${inputs.word()}${n % 50 === 49 ? '.\n\n' : ' '}`);
	let cpu = Number.NaN;
	async function reply(response: ServerResponse) {
		response.writeHead(200, {'content-type': 'text/event-stream'});
		const stop = stopwatch(pid());
		for (const content of pieces) await sleep(5, response.write(chunk({content})));
		cpu = stop().cpu;
		response.end(chunk({content: 'The end.'}, 'stop') + done);
	}
	await answer([reply], 'The end.');
	return {value: cpu / pieces.length};
}

const longChat: Feature = {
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
		await terminal.answer([...times(size / 2, step), 'All read.'], 'All read.');
		const perChunk = await cpuPerChunk(stage, terminal);
		assert.ok((model.requests.at(-1)?.body.messages.length ?? 0) > size);
		await sleep(500);
		const stop = stopwatch(terminal.pid());
		await sleep(2000);
		const idle = stop();
		const echo = median(await terminal.keys(times(20, inputs.word).join('').slice(0, 100)));
		return [echo, perChunk, {value: (idle.cpu / idle.value) * 1000}];
	},
};

export const terminalFeatures = [completion, largeDiff, longAnswer, longChat];
