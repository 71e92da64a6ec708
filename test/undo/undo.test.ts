import {randomBytes} from 'node:crypto';
import fs from 'fs-extra';
import {describe, expect, test} from 'vitest';
import {reportLines} from '../../source/undo/report.ts';
import {assistantIn} from '../support/assistant.ts';
import {needs} from '../support/scratch.ts';
import {git, treeOf, undoable} from './support.ts';

const lines = 'one\ntwo\nthree\nfour\nfive\n';

test.each([
	['rm -rf', 'rm -rf src .env build'],
	['an edit that replaces the file', 'sed s/one/1/ src/a > t; mv t src/a'],
	['modes', 'chmod 600 run; chmod 700 src'],
	['links', 'ln -sfn src link; rm dangling; ln -s nowhere new'],
	['folders', 'rmdir empty; mkdir -p new/deep/er; touch new/deep/file'],
	['a file for a folder and back', 'rm -r src run; echo x > src; mkdir run; echo y > run/z'],
	['a link for a folder', 'mv src moved; ln -s moved src'],
	['a read-only folder', 'mkdir locked; echo x > locked/f; chmod 555 locked; rm -r src'],
	['odd names', `rm odd*; echo x > "$(printf 'new\\nline')"; mkdir ./-é; touch ./-é/__proto__`],
	['new ignore rules', 'echo "*" > .gitignore; echo x > src/a; echo y > src/new'],
	['no ignore rules', 'rm .gitignore build/out'],
	['the whole project', 'cd ..; rm -rf app'],
])('undoes and redoes %s after a restart', async (name, command) => {
	const {sh, turn, open, root} = undoable({
		'src/a': lines,
		'src/deep/big': Buffer.alloc(4_200_000, 7),
		'.gitignore': '\ufeff.env\r\nbuild/\r\n',
		'.env': 'KEY=1',
		'build/out': '',
		run: 'x',
		'odd \\"*': 'x',
	});
	sh('mkdir empty; chmod 755 run; ln -s run link; ln -s gone dangling');
	if (process.platform === 'linux') sh(`echo x > "$(printf 'odd\\351')"`);
	const tree = () => Object.entries(treeOf(root)).filter(([name]) => name.startsWith('app'));
	const before = tree();
	await turn(command);
	const after = tree();
	expect(after, name).not.toEqual(before);
	for (const [direction, expected] of [
		['undo', before],
		['redo', after],
		['undo', before],
	]) {
		expect(await open()[direction]()).toMatchObject({outcome: 'done', notCovered: []});
		expect(tree()).toEqual(expected);
	}
	expect((await open().undo()).outcome).toBe('nothing');
});

test('brings back what git clean removed, and touches nothing of git, nested repositories included', async context => {
	needs(context, 'git');
	const {sh, turn, checkpoints, at, read, write} = undoable({a: lines, '.gitignore': '.env', 'nested/b': 'b'});
	sh(`git init -q; git add a .gitignore; ${git} commit -qm one; git init -q nested; echo u > notes; echo s > .env`);
	await turn('git clean -qfdx; echo new > a; rm nested/b');
	write('staged', 's');
	sh(`git add a; ${git} commit -qm two; git add staged`);
	const repositories = () => ['.git', 'nested/.git'].map(name => treeOf(at(name)));
	const before = repositories();
	expect((await checkpoints.undo()).restored).toEqual(['.env', 'a', 'nested/b', 'notes']);
	expect(['a', 'notes', '.env', 'staged'].map(read)).toEqual([lines, 'u\n', 's\n', 's']);
	expect(repositories()).toEqual(before);
});

test('file tools are covered outside the project and outside a turn, with the folders they made', async () => {
	const folder = undoable({'../outside': 'old', 'node_modules/x': 'x'});
	const {use, assistant} = assistantIn(folder, {mode: 'full'});
	await use('write_file', {file: '../outside', content: 'new'});
	expect((await use('create_file', {file: 'a/b/c', content: 'c'})).changed).toEqual(['a/b/c']);
	await use('delete_file', {file: 'node_modules/x'});
	for (let index = 0; index < 3; index++) await assistant.workspace.checkpoints.undo();
	expect([folder.read('../outside'), folder.exists('a'), folder.read('node_modules/x')]).toEqual(['old', false, 'x']);
});

describe('hard links', () => {
	test.each([
		['written in place', 'echo new > a'],
		['replaced', 'echo new > t; mv t a'],
		['all removed', 'rm a b'],
		['written and then one removed', 'echo new > a; rm a'],
	])('come back joined when %s', async (_, command) => {
		const {sh, turn, checkpoints, read, at} = undoable({a: 'old'});
		sh('ln a b');
		await turn(command);
		await checkpoints.undo();
		expect([read('a'), read('b'), fs.statSync(at('a')).nlink]).toEqual(['old', 'old', 2]);
	});

	test('one outside follows an edit back, but is not written through a link that the turn made', async () => {
		const {sh, turn, checkpoints, read} = undoable({a: 'a', b: 'b', '../other': 'other'});
		sh('ln a ../twin');
		await turn('echo new > a; ln -f ../other b');
		await checkpoints.undo();
		expect(['../twin', 'b', '../other'].map(read)).toEqual(['a', 'b', 'other']);
	});
});

describe('later edits', () => {
	test.each([
		['CRLF and legacy bytes', text => Buffer.from(`caf\xe9\n${text}`.replaceAll('\n', '\r\n'), 'latin1')],
		['UTF-16', text => Buffer.from(`\ufeff${text}`, 'utf16le')],
	])('are merged in %s, and redo is exact', async (_, encode) => {
		const {turn, checkpoints, write, bytes} = undoable({f: encode(lines), '../new': encode(lines.replace('one', '1'))});
		await turn('cat ../new > f');
		const edited = encode(lines.replace('one', '1').replace('five', '5'));
		write('f', edited);
		expect((await checkpoints.undo()).merged).toEqual(['f']);
		expect(bytes('f')).toEqual(encode(lines.replace('five', '5')));
		await checkpoints.redo();
		expect(bytes('f')).toEqual(edited);
	});

	test('between two calls of a turn, and in a folder that it made, are kept', async () => {
		const {checkpoints, during, sh, read} = undoable({f: lines});
		const edit = (from, to) => `sed s/${from}/${to}/ f > ../t; cat ../t > f`;
		checkpoints.beginTurn({id: '1', label: ''});
		await during(['f'], edit('one', 1));
		sh(edit('three', 3));
		await during('project', `${edit('five', 5)}; mkdir new; touch new/theirs`);
		await checkpoints.endTurn();
		sh('touch new/mine; chmod 700 f');
		expect(await checkpoints.undo()).toMatchObject({
			removed: ['new/theirs'],
			notCovered: [{file: 'new/', reason: 'it holds files made since'}],
		});
		expect([read('f'), sh('ls new; test -x f')]).toEqual([lines.replace('three', '3'), 'mine\n']);
	});

	test.each([
		['the same line', 'echo mine > f', 'f'],
		['a new file', 'echo mine >> new', 'new'],
		['a removal', 'rm f', 'f'],
		['a file made again', 'echo mine > d/gone', 'd/gone'],
		['a folder that is now a link', 'rmdir d; ln -s ../elsewhere d', 'd'],
	])('that conflict over %s stop everything', async (_, edit, file) => {
		const {turn, sh, checkpoints, tree} = undoable({f: lines, 'd/gone': 'x', other: 'x', '../elsewhere/keep': ''});
		await turn('echo theirs > f; echo theirs > new; rm d/gone other');
		sh(edit);
		const before = tree();
		expect(reportLines(await checkpoints.undo())).toEqual([
			expect.stringContaining('nothing was changed'),
			expect.stringContaining(`conflict: ${file} (`),
		]);
		expect([tree(), sh('ls ../elsewhere')]).toEqual([before, 'keep\n']);
	});

	test('can be overwritten by force, and redo brings them back', async () => {
		const {turn, write, read, checkpoints} = undoable({f: 'old'});
		await turn('echo theirs > f');
		write('f', 'mine');
		await checkpoints.undo({force: true});
		expect(read('f')).toBe('old');
		await checkpoints.redo();
		expect(read('f')).toBe('mine');
	});
});

test('rewind takes back several turns or none, with a preview and net diffs', async () => {
	const {turn, checkpoints, tree, write} = undoable({f: 'a\n', binary: '\0'});
	const start = tree();
	const ids = [(await turn('echo b > f; echo x > g')).id, (await turn('echo c > f; rm g binary')).id];
	const end = tree();
	expect(await checkpoints.diffs()).toMatchObject([
		{kind: 'summary', text: 'binary: deleted'},
		{kind: 'diff', file: 'f', hunks: [{lines: ['-a', '+c']}]},
	]);
	expect((await checkpoints.diffs([ids[0]])).map(display => display.file)).toEqual(['f', 'g']);
	expect(await checkpoints.rewind(ids, {dryRun: true})).toMatchObject({outcome: 'preview', restored: ['binary', 'f']});
	write('f', 'mine\n');
	expect((await checkpoints.rewind(ids)).outcome).toBe('conflict');
	write('f', 'c\n');
	expect(tree()).toEqual(end);
	await checkpoints.rewind(ids);
	expect([tree(), await checkpoints.diffs()]).toEqual([start, []]);
	await checkpoints.redo();
	expect(tree()).toEqual(end);
});

test('overlapping calls record each change once', async () => {
	const {checkpoints, write, at, tree} = undoable({f: 'a'});
	const start = tree();
	const outer = await checkpoints.before('project');
	write('f', 'b');
	const inner = await Promise.all([[at('f')], [at('d/x')], 'project'].map(scope => checkpoints.before(scope)));
	write('f', 'c');
	write('d/x', 'x');
	expect(await Promise.all(inner.map(after => after()))).toEqual([['f'], ['d/x'], ['d/x', 'f']]);
	write('f', 'd');
	await outer();
	expect((await checkpoints.undo()).merged).toEqual([]);
	expect(tree()).toEqual(start);
});

test('a change that keeps the size and the time is seen', async () => {
	const {checkpoints, write, at} = undoable({f: '00'});
	for (let index = 10; index < 40; index++) {
		fs.utimesSync(at('f'), 1, 1);
		if (index % 10 === 0) await new Promise(resolve => setTimeout(resolve, 60));
		const after = await checkpoints.before('project');
		write('f', `${index}`);
		fs.utimesSync(at('f'), 1, 1);
		expect(await after()).toEqual(['f']);
	}
});

test('a background command is covered to the end of each turn', async () => {
	const {checkpoints, write, read} = undoable({f: '0'});
	checkpoints.beginTurn({id: '1', label: ''});
	const after = await checkpoints.before('project');
	const stop = checkpoints.watchBackground();
	await after();
	write('f', '1');
	expect(await checkpoints.endTurn()).toEqual(['f']);
	checkpoints.beginTurn({id: '2', label: ''});
	await checkpoints.diffs();
	write('f', '2');
	stop();
	expect(await checkpoints.endTurn()).toEqual(['f']);
	await checkpoints.undo();
	expect([read('f'), (await checkpoints.undo()).background, read('f')]).toEqual(['1', true, '0']);
});

describe('the store', () => {
	test('a missing copy is an error, and nothing changes', async () => {
		const {turn, open, stored, tree} = undoable({big: Buffer.alloc(5_000_000, 1), small: 'x'});
		await turn('echo x > big; rm small');
		const before = tree();
		fs.rmSync(stored().find(({file}) => file.endsWith('.blob')).file);
		await expect(open().undo()).rejects.toThrow('big is missing or damaged');
		expect(tree()).toEqual(before);
	});

	test('is private, and holds the same content once across runs', async () => {
		const content = Buffer.alloc(60_000, 1);
		const {turn, open, stored} = undoable({a: content, b: content});
		for (const name of ['c', 'd', 'e']) await turn(`cp a ${name}`, open());
		expect(stored().filter(({stats}) => stats.mode & 0o077)).toEqual([]);
		expect(stored().reduce((sum, {stats}) => sum + (stats.isFile() ? stats.size : 0), 0)).toBeLessThan(80_000);
	});

	test('drops old turns when full, but not one that another instance is making', async () => {
		const {turn, open, checkpoints, read, write, at} = undoable(
			{f: '', g: 'g'},
			{generationLimit: {bytes: 1e9, steps: 2}},
		);
		const other = open();
		const after = await other.before([at('g')]);
		for (let index = 1; index <= 9; index++) await turn(`printf ${index} > f`);
		write('g', 'changed');
		await expect(checkpoints.undo()).rejects.toThrow('still changing files');
		await after();
		await other.undo();
		expect([read('f'), read('g')]).toEqual(['9', 'g']);
		for (let index = 0; index < 4; index++) await checkpoints.undo();
		expect(read('f')).toBe('5');
		await turn('true');
		expect(reportLines(await checkpoints.undo())).toEqual([
			'Nothing to undo. The checkpoints of earlier turns are no longer kept.',
		]);
	});

	test('rewind and diffs say which turns have been dropped', async () => {
		const {turn, checkpoints} = undoable({}, {generationLimit: {bytes: 1e9, steps: 1}});
		const ids = [];
		for (const name of ['a', 'b', 'c']) ids.push((await turn(`touch ${name}`)).id);
		const note = expect.stringContaining('"the turn" are no longer kept');
		const preview = async turnIds =>
			reportLines(await checkpoints.rewind(turnIds, {dryRun: true})).filter(line => !line.startsWith('Seen'));
		expect(await preview(ids)).toEqual(['This would undo 2 turns.', '  remove b', '  remove c', note]);
		expect(await preview(ids.slice(0, 1))).toEqual(['Nothing to undo.', note]);
		expect(await preview(ids.slice(2))).toEqual(['This would undo "the turn".', '  remove c']);
		expect((await checkpoints.diffs(ids)).at(-1).text).toEqual(note);
	});

	test('the copy of the project does not fill a generation, and a large file costs only what changes', async () => {
		const {turn, checkpoints, stored, tree} = undoable(
			{log: randomBytes(12 * 2 ** 20)},
			{generationLimit: {bytes: 2 ** 20, steps: 100}},
		);
		const start = tree();
		for (let index = 0; index < 4; index++) await turn('echo more >> log');
		expect(stored().reduce((sum, {stats}) => sum + stats.size, 0)).toBeLessThan(13 * 2 ** 20);
		for (let index = 0; index < 4; index++) await checkpoints.undo();
		expect(tree()).toEqual(start);
	});

	test('a journal starts with its version, and one from a later version is refused', async () => {
		const {turn, checkpoints, stored, read} = undoable({f: 'old'});
		await turn('echo new > f');
		const {file} = stored().find(({file}) => file.endsWith('.jsonl'));
		expect(read(file)).toMatch(/^"version 2"\n/);
		fs.writeFileSync(file, read(file).replace('version 2', 'version 3'));
		await expect(checkpoints.undo()).rejects.toThrow('made by a newer Inkling');
	});

	test('nothing to undo says why', async () => {
		const {turn, checkpoints, project} = undoable();
		expect((await checkpoints.undo()).why).toBe(`No turn has changed files in ${project}.`);
		await turn('touch f');
		await checkpoints.undo();
		expect((await checkpoints.undo()).why).toBe('Every turn that changed files here has been undone.');
	});
});
