import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {call, calls} from '../../test/harness/model.ts';
import {times} from './inputs.ts';
import {excess, median, megabytesOf} from './measure.ts';
import {type Feature, inPieces, vastWindow} from './stage.ts';

const repeats = 9;

const read: Feature = {
	rows: [{name: 'Read the end of a file'}],
	sizes: [20_000, 200_000],
	of: 'lines',
	async run({write, inputs, steps}, size) {
		write('long.ts', inputs.code(size));
		const reads = await steps(times(repeats, n => call('read_file', {file: 'long.ts', offset: size - 50 - n})));
		for (const {result} of reads) assert.ok(result.includes(`${size - 1} = `), result);
		return [median(reads)];
	},
};

const edit: Feature = {
	rows: [{name: 'Edit a line, with a syntax check'}, {name: 'Edit a line, quoted with the wrong indent'}],
	sizes: [1000, 10_000],
	of: 'lines',
	async run({write, read, inputs, steps}, size) {
		const lines = times(size, inputs.line);
		write('long.ts', lines.join(''));
		const edits = times(2 * repeats, n => {
			const [at, indent] = [Math.floor((size * n) / (2 * repeats)), n < repeats ? '' : '    '];
			const before = lines[at];
			lines[at] = inputs.line(size + n);
			return call('edit_file', {file: 'long.ts', old_text: indent + before, new_text: indent + lines[at]});
		});
		const breakage = call('edit_file', {file: 'long.ts', old_text: lines[0], new_text: `)${lines[0]}`});
		const samples = await steps([...edits, breakage]);
		assert.match(samples.pop()?.result ?? '', /syntax error/);
		assert.ok(read('long.ts') === `)${lines.join('')}`);
		return [median(samples.slice(0, repeats)), median(samples.slice(repeats))];
	},
};

const searchAndCheckpoint: Feature = {
	rows: [
		{name: 'Search'},
		{name: 'Checkpoint adds to the first command'},
		{name: 'Checkpoint adds to a later command', under: 150},
		{name: 'Checkpoint adds to the first command of a later run'},
	],
	sizes: [2000, 20_000],
	of: 'files',
	async run(stage, size) {
		const {inputs, steps, write, read} = stage;
		const files = inputs.project(stage, size, 30);
		const marked = times(repeats, () => files[inputs.below(size)] ?? '');
		for (const [n, file] of marked.entries()) write(file, `${read(file)}// needle${n}\n`);
		const searches = await steps(times(repeats, n => call('search', {pattern: `ne+dle${n}\\b`})));
		for (const [n, {result}] of searches.entries()) assert.ok(result.startsWith(`${marked[n]}:`), result);

		const commands = marked.map((file, n) => call('run_command', {command: `echo // ${n} >> ${file}`}));
		const before = marked.map(read);
		// A command that only reads needs no checkpoint.
		const bare = await steps(
			marked.map(file => call('run_command', {command: `echo ${file}`})),
			['--mode', 'full'],
		);
		const samples = await steps(commands, ['--mode', 'full']);
		assert.notDeepEqual(marked.map(read), before);
		await stage.whole(['undo']);
		assert.deepEqual(marked.map(read), before);
		const later = await steps(commands.slice(0, 1), ['--mode', 'full']);
		return [
			median(searches),
			excess(samples.slice(0, 1), bare.slice(0, 1)),
			excess(samples.slice(1), bare.slice(1)),
			excess(later, bare.slice(0, 1)),
		];
	},
};

const largeCheckpoint: Feature = {
	rows: [
		{name: 'Large project: first command'},
		{name: 'Large project: later command'},
		{name: 'Large project: first command of a later run'},
		{name: 'Large project: peak memory', unit: 'MB'},
		{name: 'Large project: store', unit: 'MB'},
		{name: 'Large project: undo of removing it all'},
	],
	sizes: [20_000, 200_000],
	of: 'files',
	async run(stage, size) {
		const {inputs, steps, model, start, succeeded, home, read} = stage;
		const files = inputs.project(stage, size, 30);
		const before = files.filter((_, index) => index % 100 === 0).map(file => [file, read(file)] as const);
		const full = ['--mode', 'full'];
		const touch = (n: number) => call('run_command', {command: `touch new${n}`});
		const samples = await steps(times(4, touch), full);
		const later = await steps([touch(4)], full);
		const store = execFileSync('du', ['-sm', `${home}/.local/share/inkling/checkpoints/v1`], {encoding: 'utf8'});

		let peak = 0;
		model.script.push(touch(5), touch(6), () => {
			peak = megabytesOf(running.child.pid ?? 0, 'VmHWM');
			return 'Done.';
		});
		const running = start(['-p', 'Go.', ...full]);
		await succeeded(running);

		await steps([call('run_command', {command: 'rm -r ./*', timeout: 3600})], full);
		assert.ok(!files.some(stage.exists));
		const undone = await stage.whole(['undo']);
		assert.ok(files.every(stage.exists) && before.every(([file, text]) => read(file) === text));
		const sizes = [{value: peak}, {value: Number.parseInt(store, 10)}];
		return [median(samples.slice(0, 1)), median(samples.slice(1)), median(later), ...sizes, undone];
	},
};

const undo: Feature = {
	rows: [{name: 'Undo, whole run'}],
	sizes: [200, 2000],
	of: 'changed files',
	async run(stage, size) {
		const files = stage.inputs.project(stage, size, 30);
		const before = files.map(stage.read);
		const command = "find . -name '*.ts' -exec sed -i s/const/let/ {} +";
		await stage.steps([call('run_command', {command})], ['--mode', 'full']);
		assert.ok(files.every(file => stage.read(file).startsWith('export let')));
		const sample = await stage.whole(['undo']);
		assert.deepEqual(files.map(stage.read), before);
		return [sample];
	},
};

const textCall: Feature = {
	rows: [{name: 'Call streamed as text, by pipe'}, {name: 'Call streamed as text, in the terminal'}],
	sizes: [0.5, 5],
	of: 'MB',
	async run({inputs, steps, read, terminal}, size) {
		const content = inputs.code(size * 20_000).slice(0, size * 1e6);
		const replyFor = (file: string) =>
			inPieces(`Here it is.\n\n\`\`\`json\n${JSON.stringify({action: 'create_file', file, content})}\n\`\`\``, 50);
		const args = ['--tool-calls', 'text', ...vastWindow];
		const piped = await steps([replyFor('piped.txt')], args);
		const shown = await terminal(args).answer([replyFor('shown.txt'), 'All written.'], 'All written.');
		assert.ok(read('piped.txt') === content && read('shown.txt') === content);
		return [...piped, shown];
	},
};

const manyCalls: Feature = {
	rows: [{name: 'Files created by one answer'}],
	sizes: [50, 500],
	of: 'calls',
	async run({inputs, steps, read}, size) {
		const files = times(size, n => ({file: `${inputs.word()}/${n}.ts`, content: inputs.code(10)}));
		const samples = await steps([calls(...files.map((file): [string, object] => ['create_file', file]))], vastWindow);
		for (const {file, content} of files) assert.equal(read(file), content);
		return samples;
	},
};

export const fileFeatures = [read, edit, searchAndCheckpoint, largeCheckpoint, undo, textCall, manyCalls];
