import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';
import {openTerminal} from '../support/terminal.ts';
import {commandsEnded, killedAtChange} from './kills.ts';
import {manyFiles, settle, treeOf} from './support.ts';

const full = ['-p', 'tidy up', '--mode', 'full'];

/** A project in which a command removes `src`, and then waits. */
async function withLongCommand() {
	const command = 'rm -rf src; touch ../reached; sleep 300';
	const folder = await setUp([call('run_command', {command})], {'src/a': 'a', notes: 'old'});
	return {...folder, reached: () => expect.poll(() => folder.exists('../reached')).toBe(true)};
}

test('a turn killed inside a command is undone only by force, and redo brings back a save that is swept up', async () => {
	const {run, project, write, reached} = await withLongCommand();
	const start = treeOf(project);
	const running = run(full);
	await reached();
	running.child.kill('SIGKILL');
	await commandsEnded(project);
	write('notes', 'saved after the crash');
	const crashed = treeOf(project);
	const refused = await run(['undo']);
	expect([refused.code, treeOf(project)]).toEqual([1, crashed]);
	expect(refused.stderr).toMatch(/cut short.*\n {2}changed: notes\n {2}changed: src\/a\n.*--force/);
	const {code, stdout} = await run(['undo', '--force']);
	expect([code, treeOf(project)]).toEqual([0, start]);
	expect(stdout).toMatch(/^Undid "tidy up"\.\n {2}restored notes\n {2}restored src\/a\n.*cut short/);
	await run(['redo']);
	expect(treeOf(project)).toEqual(crashed);
	expect(await run(['redo'])).toMatchObject({code: 1, stderr: 'Nothing to redo.\n'});
});

test.for([
	['a pipe', 'SIGTERM', 143],
	['a pipe', 'SIGHUP', 129],
	['the terminal', 'SIGTERM', 143],
	['the terminal', 'SIGHUP', 129],
	['the terminal', 'SIGINT', 130],
])('in %s, %s closes the turn, so that later work is not in it', async ([place, signal, exitCode], context) => {
	const folder = await withLongCommand();
	const terminal = place === 'the terminal' && openTerminal(context, folder, {args: full.slice(1)});
	const running = terminal || folder.run(full);
	await folder.reached();
	if (terminal) terminal.signal(signal);
	else running.child.kill(signal);
	expect(terminal ? await terminal.exited : (await running).code).toBe(exitCode);
	folder.write('notes', 'later');
	expect((await folder.run(['undo'])).stdout).toBe('Undid "tidy up".\n  restored src/a\n');
});

test('the temporary file of a killed edit is removed, and is no part of any turn', async () => {
	const script = [call('write_file', {file: 'a', content: 'new'}), call('run_command', {command: 'touch b'}), 'Done.'];
	const folder = await setUp(script, {a: 'old'});
	const {run, project} = folder;
	await run(full, {env: killedAtChange(folder, {mark: `${project}/.inkling-`})});
	expect(fs.readdirSync(project)).toEqual([expect.stringMatching(/\.tmp$/), 'a']);
	await run(full);
	expect(fs.readdirSync(project)).toEqual(['a', 'b']);
	expect([(await run(['undo'])).code, (await run(['undo'])).code]).toEqual([0, 1]);
});

test.each([0, 1, 2])('an undo killed at change %i to a hard-linked file is finished by the next', async spared => {
	const folder = await setUp([call('run_command', {command: 'echo much longer > a'}), 'Done.'], {a: 'old'});
	fs.linkSync(folder.at('a'), folder.at('b'));
	const start = treeOf(folder.project);
	await folder.run(full);
	expect((await folder.run(['undo'], {env: killedAtChange(folder, {mark: folder.at('a'), spared})})).code).toBe(null);
	expect([(await folder.run(['undo'])).code, treeOf(folder.project)]).toEqual([0, start]);
});

test.each([
	['undo', 'web'],
	['redo', 'site'],
])('an undo killed while it moves a folder back can be followed by %s', async (direction, name) => {
	const files = {'web/a': 'a', 'web/.git/kept': 'kept'};
	const folder = await setUp([call('run_command', {command: 'mv web site'}), 'Done.'], files);
	await folder.run(full);
	const env = killedAtChange(folder, {mark: '.inkling-moving-'});
	expect((await folder.run(['undo'], {env})).code).toBe(null);
	expect((await folder.run([direction])).code).toBe(0);
	expect(fs.readdirSync(folder.project)).toEqual([name]);
	expect([`${name}/a`, `${name}/.git/kept`].map(folder.read)).toEqual(['a', 'kept']);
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
		const {code} = await run(['undo'], {env: killedAtChange(folder, {mark: folder.at('src/5/.inkling')})});
		expect([code, exists('src/4/4.js'), exists('src/5/5.js')]).toEqual([null, true, false]);
		for (const direction of directions) {
			expect((await run([direction])).code).toBe(0);
			expect(treeOf(project)).toEqual(expected[direction]);
		}
	},
);

test('an undo killed among the files of one folder is finished by the next, and leaves nothing behind', async () => {
	const script = [call('run_command', {command: 'echo new | tee a b c'}), 'Done.'];
	const folder = await setUp(script, {a: 'old', b: 'old', c: 'old'});
	const start = treeOf(folder.project);
	await folder.run(full);
	await settle();
	expect((await folder.run(['undo'], {env: killedAtChange(folder, {mark: '-batch.tmp/b'})})).code).toBe(null);
	expect([(await folder.run(['undo'])).code, treeOf(folder.project)]).toEqual([0, start]);
});
