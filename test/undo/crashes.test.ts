import fc from 'fast-check';
import {expect, test} from 'vitest';
import {patience, processesIn} from '../commands/processes.ts';
import {setUp} from '../support/cli.ts';
import {call, calls} from '../support/server.ts';
import {manyFiles, treeOf} from './support.ts';

const full = ['-p', 'tidy up', '--mode', 'full'];

/** Runs the CLI, and kills it as soon as `isDue` holds. */
async function killWhen(running, isDue) {
	let hasEnded = false;
	running.then(() => {
		hasEnded = true;
	});
	while (!hasEnded && !isDue()) await new Promise(setImmediate);
	running.child.kill('SIGKILL');
	return running;
}

/** An environment in which Inkling dies as it is about to change the disk at a path holding `mark`, after `spared` such changes. */
function killedAtChange({write, at}, {mark = '', spared = 0}) {
	write(
		'../kill.cjs',
		`const fs = require('node:fs');
		let spared = ${spared};
		for (const name of ['write', 'fdatasync', 'truncate', 'chmod', 'rename', 'mkdir', 'rmdir', 'link', 'symlink', 'unlink']) {
			const original = fs[name + 'Sync'];
			fs[name + 'Sync'] = (target, ...rest) => {
				if (String(target).includes(${JSON.stringify(mark)}) && spared-- === 0) process.kill(process.pid, 'SIGKILL');
				return original(target, ...rest);
			};
		}`,
	);
	return {NODE_OPTIONS: `--require ${at('../kill.cjs')}`};
}

/** A command outlives a killed Inkling for a moment. */
const commandsEnded = project => expect.poll(() => processesIn(project), patience).toEqual([]);

test('a turn killed inside a command is undone, and a save that is swept up comes back with redo', async () => {
	const command = 'rm -rf src; touch ../reached';
	const {run, project, exists, write} = await setUp([call('run_command', {command: `${command}; sleep 300`})], {
		'src/a': 'a',
		notes: 'old',
	});
	const start = treeOf(project);
	await killWhen(run(full), () => exists('../reached'));
	await commandsEnded(project);
	write('notes', 'saved after the crash');
	const crashed = treeOf(project);
	const {code, stdout} = await run(['undo']);
	expect([code, treeOf(project)]).toEqual([0, start]);
	expect(stdout).toMatch(/^Undid "tidy up"\.\n {2}restored notes\n {2}restored src\/a\n.*cut short/);
	await run(['redo']);
	expect(treeOf(project)).toEqual(crashed);
	expect(await run(['redo'])).toMatchObject({code: 1, stderr: 'Nothing to redo.\n'});
});

test.each([[['undo', 'redo', 'undo']], [['redo', 'undo']]])(
	'an undo killed half-way can be followed by %s',
	async directions => {
		const script = [call('run_command', {command: 'rm -rf src; echo x > src'}), 'Done.'];
		const folder = await setUp(script, manyFiles('src', 50));
		const {run, project, exists} = folder;
		const undo = treeOf(project);
		await run(full);
		const expected = {undo, redo: treeOf(project)};
		const {code} = await run(['undo'], {env: killedAtChange(folder, {mark: folder.at('src/5/')})});
		expect([code, exists('src/4/4.js'), exists('src/5/5.js')]).toEqual([null, true, false]);
		for (const direction of directions) {
			expect((await run([direction])).code).toBe(0);
			expect(treeOf(project)).toEqual(expected[direction]);
		}
	},
);

const name = fc.constantFrom('a', 'b', 'c', 'd', 'd/a', 'd/e', 'd/e/f', 'é x', '.env', 'out', 'out/x');
const content = fc.constantFrom('', 'one\n', 'one\r\ntwo\r\n', 'two\nthree', 'long\n'.repeat(20_000));
const shell = fc
	.tuple(name, name, fc.nat(99))
	.chain(([a, b, number]) =>
		fc.constantFrom(
			`rm -rf '${a}'`,
			`mv '${a}' '${b}'`,
			`cp -R '${a}' '${b}'`,
			`mkdir -p '${a}'`,
			`echo ${number} >> '${a}'`,
			`printf '\\351\\0${number}' > '${a}'`,
			`chmod 7${number % 8}0 '${a}'`,
			`rm -rf '${a}'; ln -s '${b}' '${a}'`,
			`ln -f '${a}' '${b}'`,
			`echo '${a}' >> .gitignore`,
		),
	);
const toolCall = fc.oneof(
	fc.tuple(fc.constantFrom('write_file', 'create_file'), fc.record({file: name, content})),
	fc.tuple(fc.constant('edit_file'), fc.record({file: name, old_text: fc.constant('one'), new_text: content})),
	fc.tuple(fc.constant('delete_file'), fc.record({file: name})),
	{
		weight: 3,
		arbitrary: fc.array(shell, {minLength: 1, maxLength: 4}).map(parts => ['run_command', {command: parts.join('; ')}]),
	},
);
const randomTurn = fc.record({
	answers: fc.array(fc.array(toolCall, {minLength: 1, maxLength: 3}), {minLength: 2, maxLength: 4}),
	kill: fc.option(fc.record({request: fc.integer({min: 1, max: 2}), delay: fc.nat(40)}), {freq: 2}),
	changesBeforeUndoKill: fc.option(fc.nat(12), {freq: 2}),
});

const seeds = Array.from({length: Number(process.env.UNDO_SEEDS ?? 4)}, (_, index) => index + 1);

test.each(seeds)('random calls, commands and kills are undone byte for byte (seed %i)', async seed => {
	const files = {
		a: 'one\r\ntwo\r\n',
		b: 'one\n',
		'd/a': 'one',
		'd/e/f': '\0',
		'.env': 'A=1',
		'.gitignore': '.env\nout\n',
	};
	const folder = await setUp([], files);
	const {run, server, project} = folder;
	const after = delay => {
		const due = performance.now() + delay;
		return () => performance.now() > due;
	};
	const isLater = (hasBegun, delay, isDue) => () => {
		isDue ??= hasBegun() ? after(delay) : undefined;
		return isDue?.();
	};
	const start = treeOf(project);
	const turns = fc.sample(randomTurn, {seed, numRuns: 5, unbiased: true});
	for (const {answers, kill} of turns) {
		server.script.splice(0, Infinity, ...answers.map(answer => calls(...answer)), 'Done.');
		const asked = server.requests.length;
		const hasAsked = () => kill && server.requests.length >= asked + kill.request;
		await killWhen(run(full), isLater(hasAsked, kill?.delay));
		await commandsEnded(project);
	}
	const end = treeOf(project);
	expect(end).not.toEqual(start);

	for (const [direction, expected] of [
		['undo', start],
		['redo', end],
		['undo', start],
	]) {
		for (const spared of turns.flatMap(turn => turn.changesBeforeUndoKill ?? []))
			await run([direction], {env: killedAtChange(folder, {spared})});
		let result;
		do result = await run([direction]);
		while (result.code === 0);
		expect(result.stderr).toBe(`Nothing to ${direction}.\n`);
		expect(treeOf(project)).toEqual(expected);
	}
});
