import {execFile} from 'node:child_process';
import {promisify} from 'node:util';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {cliPath, setUp} from '../support/cli.ts';
import {needs} from '../support/scratch.ts';
import {call} from '../support/server.ts';
import {treeOf} from './support.ts';

const turn = ['-p', 'tidy up', '--mode', 'full'];
const data = '../home/.local/share/inkling';
const write = (file, content = 'new') => call('write_file', {file, content});

/** Runs the built CLI through another program, and gives its stderr. */
async function runUnder([program, ...prefix], args, {project, env}) {
	const running = promisify(execFile)(program, [...prefix, process.execPath, cliPath, ...args], {cwd: project, env});
	running.child.stdin.end();
	return (await running.catch(error => error)).stderr;
}

/** A limit of 20 KB on file size fails writes part-way, as a full disk does. */
const cramped = ['sh', '-c', 'ulimit -f 40; exec "$@"', 'sh'];
const large = 'x'.repeat(60_000);

/** A mount, since root ignores a folder's mode. */
function readOnly(context, folder) {
	needs(context, 'bwrap');
	fs.ensureDirSync(folder);
	return ['bwrap', '--dev-bind', '/', '/', '--ro-bind', folder, folder];
}

test('a change is refused when its checkpoint does not fit, and the next one works', async () => {
	const folder = await setUp([call('delete_file', {file: 'big'}), write('small'), 'Done.'], {big: large, small: 'old'});
	const start = treeOf(folder.project);
	expect(await runUnder(cramped, turn, folder)).toMatch(/big: Nothing was changed.*checkpoint.*limit on size/);
	expect(folder.read('small')).toBe('new');
	await folder.run(['undo']);
	expect(treeOf(folder.project)).toEqual(start);
});

test('a file that does not fit is left as it was, and a conversation that does not can be resumed', async () => {
	const script = [...['a', 'linked', 'new/deep/b'].map(file => write(file, large)), 'Done.', 'Again.'];
	const folder = await setUp(script, {a: 'old', linked: 'old too'});
	fs.linkSync(folder.at('linked'), folder.at('twin'));
	const start = treeOf(folder.project);
	const stderr = await runUnder(cramped, turn, folder);
	expect(stderr.match(/The file was not saved: a file would pass the limit on size/g)).toHaveLength(3);
	expect(stderr).toContain('This conversation is not being saved (a file would');
	expect(treeOf(folder.project)).toEqual(start);
	expect((await folder.run(['-c', '-p', 'and now?'])).stdout).toBe('Again.\n');
	expect(JSON.stringify(folder.server.requests.at(-1))).toContain('tidy up');
});

test('a read-only project is named as the cause, and the sandbox still starts in it', async context => {
	const script = [
		write('a'),
		write('new/b'),
		call('delete_file', {file: 'a'}),
		call('run_command', {command: 'uname'}),
	];
	const folder = await setUp([...script, 'Done.'], {a: 'old'});
	const stderr = await runUnder(readOnly(context, folder.project), ['-p', 'go', '--mode', 'auto'], folder);
	expect(stderr.match(/The file was not \w+: the disk is read-only/g)).toHaveLength(3);
	expect(stderr).toContain('uname: exit 0');
});

test('a read-only store refuses changes and undo, and a read-only project lets an undo be finished later', async context => {
	const folder = await setUp([write('a'), 'Done.', write('a', 'newer'), 'Done.'], {a: 'old'});
	await folder.run(turn);
	for (const args of [turn, ['undo']]) {
		const stderr = await runUnder(readOnly(context, folder.at(`${data}/checkpoints`)), args, folder);
		expect(stderr).toContain(`no checkpoint could be saved in ${folder.at(data)}: the disk is read-only`);
	}
	expect(await runUnder(readOnly(context, folder.project), ['undo'], folder)).toMatch(/read-only\nRun undo again/);
	expect(folder.read('a')).toBe('new');
	await folder.run(['undo']);
	expect(folder.read('a')).toBe('old');
});

test('a read-only home folder still gives an answer', async context => {
	const folder = await setUp([call('read_file', {file: 'a'}), 'Done.'], {a: 'old'});
	const stderr = await runUnder(readOnly(context, folder.home), turn, folder);
	expect([stderr.match(/read-only/g).length, folder.server.lastMessage()]).toEqual([1, expect.stringContaining('old')]);
});

test('with nowhere to save the conversation, the work is done and can be undone', async context => {
	const folder = await setUp([write('a'), 'Done.'], {a: 'old'});
	const stderr = await runUnder(readOnly(context, folder.at(`${data}/conversations`)), turn, folder);
	expect([stderr.match(/not being saved.*read-only/g).length, folder.read('a')]).toEqual([1, 'new']);
	await folder.run(['undo']);
	expect(folder.read('a')).toBe('old');
});

/** Root meets file modes as any user does once it has lost these two capabilities. */
function asUser(context) {
	if (process.getuid() !== 0) return ['env'];
	needs(context, 'setpriv');
	return ['setpriv', '--bounding-set=-dac_override,-dac_read_search'];
}

test.for(['chmod -R 644 src', 'chmod 000 src/deep/a', 'chmod 000 src/deep src', 'chmod 500 src/deep; chmod 100 .'])(
	'%s is undone and redone, with the edit before it',
	async (chmod, context) => {
		const command = `echo new > src/deep/a; touch src/deep/b; ${chmod}`;
		const folder = await setUp([call('run_command', {command}), 'Done.'], {'src/deep/a': 'old'});
		const start = treeOf(folder.project);
		await runUnder(asUser(context), turn, folder);
		for (const direction of ['undo', 'redo', 'undo'])
			expect(await runUnder(asUser(context), [direction], folder)).toBe('');
		expect(treeOf(folder.project)).toEqual(start);
	},
);

/** Runs a script in which `$0` is a folder on a disk of `megabytes`, and `inkling` the built CLI. */
async function onSmallDisk(context, {project, env}, folder, megabytes, script) {
	needs(context, 'bwrap');
	const disk = ['--dev-bind', '/', '/', '--size', `${megabytes * 2 ** 20}`, '--tmpfs', folder];
	const prelude = `inkling() { '${process.execPath}' '${cliPath}' "$@" </dev/null; }; mkdir -p '${project}'; cd '${project}'`;
	return (await promisify(execFile)('bwrap', [...disk, 'sh', '-c', `${prelude}; ${script}`], {env})).stdout;
}

test('a command that fills the disk counts as a change, and its edits can be undone', async context => {
	const command = 'echo new > a; cat /dev/urandom > junk; true';
	const folder = await setUp([call('run_command', {command}), 'Done.']);
	const script = 'echo old > a; inkling -p go --mode full --output-format json; inkling undo; cat a';
	const output = await onSmallDisk(context, folder, folder.root, 30, script);
	expect(output).toMatch(/"files_changed":\["a","junk"\].*restored a\n {2}not covered: junk \(no room.*\nold\n$/s);
});

test('a hard-linked file that does not fit is left whole, and the undo can be finished later', async context => {
	const folder = await setUp([call('run_command', {command: 'echo short > a'}), 'Done.']);
	const script = `seq 90000 > a; ln a b; inkling -p go --mode full; head -c 900000 /dev/zero > filler
		inkling undo; cat b; rm filler; inkling undo; wc -l < b`;
	expect(await onSmallDisk(context, folder, folder.project, 1, script)).toMatch(/^Done\.\nshort\nUndid.*\n90000\n$/s);
});
