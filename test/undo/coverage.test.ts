import fs from 'fs-extra';
import {describe, expect, test} from 'vitest';
import {reportLines} from '../../source/undo/report.ts';
import {setUp} from '../support/cli.ts';
import {needs} from '../support/scratch.ts';
import {call} from '../support/server.ts';
import {manyFiles, settle, shellIn, undoable} from './support.ts';

const megabyte = 2 ** 20;
const budget = {entries: 100, small: megabyte, large: 2 * megabyte};

/** `data` has too many files for the budget, and `big.log` too many bytes. */
async function overBudget(more = {}) {
	const files = {...manyFiles('data', 150), 'big.log': 'line\n'.repeat(600_000), '.gitignore': 'data\n*.log', f: 'f'};
	const folder = undoable({...files, ...more}, {budget});
	await settle();
	return folder;
}

async function readOnlyIn({checkpoints, project}) {
	const release = await checkpoints.before('project', {isConfined: true});
	await release();
	return release.readOnly.map(file => file.slice(project.length + 1)).sort();
}

test('ignored data and a large database come back, whether removed or written in place', async () => {
	const files = {...manyFiles('data', 1100), 'dev.db': Buffer.alloc(9 * megabyte, 1), '.gitignore': 'data\n*.db'};
	const {turn, checkpoints, tree} = undoable(files);
	const start = tree();
	await turn('printf x | dd of=dev.db bs=1 seek=5000000 conv=notrunc');
	await turn('rm -r data dev.db');
	for (const _ of [1, 2]) expect((await checkpoints.undo()).notCovered).toEqual([]);
	expect(tree()).toEqual(start);
});

describe('past the budget', () => {
	test('source comes before assets, wherever it lies, and assets before ignored data', async () => {
		const images = Object.fromEntries(Array.from({length: 80}, (_, n) => [`assets/${n % 2}/${n}.png`, '']));
		const files = {...images, ...manyFiles('src/main/deep', 30), ...manyFiles('data', 20), '.gitignore': 'data'};
		const folder = undoable(files, {budget});
		expect(await readOnlyIn(folder)).toEqual(['assets/1', 'data']);
		expect(folder.warnings).toEqual([expect.stringContaining('assets/1/, data/')]);
	});

	test('the large file that was written last is the one covered', async () => {
		const content = Buffer.alloc(1.5 * megabyte);
		const folder = undoable({'a.db': content, 'b.db': content, 'c.db': content}, {budget});
		for (const file of ['a.db', 'c.db']) fs.utimesSync(folder.at(file), 1, 1);
		expect(await readOnlyIn(folder)).toEqual(['a.db', 'c.db']);
	});

	test('caches and build output stay writable, and are not counted as changes', async () => {
		const rebuildable = ['node_modules', 'dist', 'tagged'].map(name => manyFiles(name, 150));
		const folder = await overBudget(Object.assign({'tagged/CACHEDIR.TAG': '', 'package.json': '{}'}, ...rebuildable));
		folder.sh('printf "\ndist" >> .gitignore');
		expect(await readOnlyIn(folder)).toEqual(['big.log', 'data']);
		expect((await folder.turn('touch node_modules/new dist/new tagged/new')).changed).toEqual([]);
	});

	test.each(['out', 'bin', 'vendor', 'deps', 'target', 'cache'])('%s is data without its manifest', async name => {
		const files = {[`${name}/model`]: '', [`${name}/results`]: 'r', 'package.json': '{}', '.gitignore': name};
		const folder = undoable(files, {budget});
		fs.truncateSync(folder.at(`${name}/model`), 300 * megabyte);
		expect(await readOnlyIn(folder)).toEqual([`${name}/model`]);
		await folder.turn(`rm ${name}/results`);
		await folder.checkpoints.undo();
		expect(folder.read(`${name}/results`)).toBe('r');
	});

	test.each([
		['mkdir node_modules; mv models node_modules', 'node_modules/models/big', {}],
		['mv models node_modules', 'node_modules/models/big', {'node_modules/a': ''}],
		['mv models node_modules/1', 'node_modules/1/models/big', manyFiles('node_modules', 1100)],
		['mv models .venv', '.venv/big', {}],
		['mv data .venv', '.venv', {}],
		['mkdir .venv; mv data .venv', '.venv/data', {}],
	])('data stays read-only, and can go back, after %s', async (command, place, more) => {
		const folder = await overBudget({...more, 'models/big': ''});
		const {turn, open, at, exists} = folder;
		fs.truncateSync(at('models/big'), 300 * megabyte);
		await turn(command);
		await settle();
		for (const checkpoints of [folder.checkpoints, open(), open()])
			expect(await readOnlyIn({...folder, checkpoints})).toContain(place);
		await open().undo();
		expect([exists('models/big'), exists('data/3/13.js'), exists(place)]).toEqual([true, true, false]);
	});

	test('too many read-only paths give way to the folder that holds them', async () => {
		const files = {...manyFiles('media/clips', 400), 'other/a': 'a', f: ''};
		expect(await readOnlyIn(undoable(files, {budget: {...budget, entries: 1000, small: 0}}))).toEqual([
			'media/clips',
			'other/a',
		]);
	});

	test.each([
		['rm -rf data', 'data/'],
		['echo changed > data/3/13.js', 'data/'],
		['rm .gitignore data/3/13.js', 'data/'],
		['echo more >> big.log', 'big.log'],
		['rm -rf .git', '.git/'],
	])('%s counts as a change, is named, and is not passed over', async (command, named) => {
		const {turn, checkpoints, exists} = await overBudget({'.git/kept': ''});
		await turn('touch good');
		expect((await turn(command)).changed).toContain(named);
		const report = await checkpoints.undo();
		expect([report.notCovered.map(({file}) => file), exists('good')]).toEqual([[named], true]);
		expect(report.outcome).toBe(report.restored.length > 0 ? 'done' : 'uncovered');
	});

	test('a folder too large to look through stops undo until it is forced', async () => {
		const {turn, checkpoints, exists} = await overBudget();
		await turn('touch good');
		await turn('true');
		const lines = async options => reportLines(await checkpoints.undo(options));
		const note = 'Anything that commands did in data/ is not covered.';
		expect(await lines()).toEqual([expect.stringContaining('Cannot undo'), note]);
		expect(await lines({force: true})).toEqual(['Changed nothing, and passed over "the turn".', note]);
		await checkpoints.undo();
		expect(exists('good')).toBe(false);
	});

	test('in a home folder it is told once, and the store does not save itself', async () => {
		const {turn, open, project, warnings, read} = undoable({...manyFiles('photos', 5600), notes: 'n'});
		const checkpoints = open({home: project, dataFolder: `${project}/data`});
		await settle();
		await turn('true', checkpoints);
		expect((await turn('rm notes', checkpoints)).changed).toEqual(['notes']);
		await checkpoints.undo();
		expect([read('notes'), warnings]).toEqual(['n', [expect.stringContaining('photos/')]]);
	});
});

describe('the only copy', () => {
	test.each([
		['gzip big.log', 'big.log.gz'],
		['mv data/3/13.js best', 'best'],
		['tar cf all.tar data; rm -r data', 'all.tar'],
		['head -1 big.log > first; : > big.log', 'first'],
		['mv ../outside inside', 'inside'],
	])('is kept after %s, even by force', async (command, copy) => {
		const {turn, checkpoints, read, exists} = await overBudget({'../outside': 'precious'});
		await turn(`${command}; echo new > f`);
		const {notCovered} = await checkpoints.undo({force: true});
		expect([exists(copy), read('f')]).toEqual([true, 'f']);
		expect(notCovered).toContainEqual({file: copy, reason: expect.stringMatching(/only copy|all that is left/)});
	});

	test('that took the place of a saved file is a conflict', async () => {
		const {turn, checkpoints, read} = await overBudget({'../dump': 'precious'});
		await turn('mv ../dump f');
		expect([(await checkpoints.undo()).outcome, read('f')]).toEqual(['conflict', 'precious']);
	});

	test('is never what a file tool wrote', async () => {
		const {checkpoints, during} = await overBudget();
		checkpoints.beginTurn({id: 'turn', label: ''});
		await during(['new'], 'echo new > new');
		await during('project', 'rm big.log');
		await checkpoints.endTurn();
		expect((await checkpoints.undo()).removed).toEqual(['new']);
	});

	test('is not mistaken for a saved file that was moved and edited', async () => {
		const {turn, checkpoints, tree} = await overBudget();
		const start = tree();
		await turn('mv f g; echo more >> g');
		await checkpoints.undo();
		expect(tree()).toEqual(start);
	});
});

test.each([
	'mv web frontend',
	'mv big.log t; mv data big.log; mv t data',
	'mv web/node_modules t; rm -r web; mv t web',
	'mv big.log f',
	'mkdir new; mv big.log data new; echo x > data',
])('uncovered things go back with the rest after %s', async command => {
	const web = {...manyFiles('web/node_modules', 150), 'web/.git/kept': '', 'web/index.js': 'x'};
	const {turn, open, tree} = await overBudget(command.includes('rm -r') ? manyFiles('web/node_modules', 150) : web);
	const before = tree();
	await turn(command);
	const after = tree();
	for (const [direction, expected] of [
		['undo', before],
		['redo', after],
	]) {
		expect(await open()[direction]()).toMatchObject({outcome: 'done', notCovered: []});
		expect(tree()).toEqual(expected);
	}
});

test('the old files of a cache that grew large come back, and what is new in it is named', async () => {
	const {turn, checkpoints, read} = undoable({...manyFiles('../lots', 1100), 'node_modules/a': 'a'});
	await turn('mv ../lots node_modules; rm node_modules/a');
	expect((await checkpoints.undo()).notCovered).toMatchObject([{file: 'node_modules/lots/'}]);
	expect(read('node_modules/a')).toBe('a');
});

test('a saved file comes back after growing past every limit, and redo brings back what it became', async () => {
	const {turn, checkpoints, read, at} = undoable({f: 'f'}, {budget});
	await turn('truncate -s 9M f');
	expect([(await checkpoints.undo()).restored, read('f')]).toEqual([['f'], 'f']);
	await checkpoints.redo();
	expect(fs.statSync(at('f')).size).toBe(9 * megabyte);
});

test('a tree too deep for a path is named and read-only, and does not stop the rest', async context => {
	const folder = undoable({f: 'f'});
	const {turn, checkpoints, sh, read} = folder;
	context.onTestFinished(() => void sh('rm -rf d'));
	await turn(`echo new > f; mkdir -p ${'d/'.repeat(2500)}`);
	const lines = reportLines(await checkpoints.undo());
	expect([read('f'), lines.at(-1)]).toEqual(['f', expect.stringMatching(/^ {2}not covered: d\/d.{0,300}too long\)$/)]);
	expect(await readOnlyIn(folder)).toEqual([expect.stringMatching(/^(d\/){100,450}d$/)]);
});

test('in the sandbox, what has no copy cannot be changed, and the model is told why', async context => {
	needs(context, 'bwrap');
	const commands = ['rm -f big/weights; : > big/weights', 'echo more >> dev.db; touch big/new; mv big moved'];
	const script = [...commands.map(command => call('run_command', {command})), 'Done.'];
	const folder = await setUp(script, {'big/weights': '', 'dev.db': Buffer.alloc(9 * megabyte), '.gitignore': '*.db'});
	fs.truncateSync(folder.at('big/weights'), 2 ** 31);
	await folder.run(['-p', 'go', '--mode', 'auto']);
	expect(folder.server.lastMessage(1)).toMatch(/undo has no copy: big\/weights\. .*unsandboxed/);
	expect(folder.server.lastMessage(2)).toBe('[Exit code 0]');
	await folder.run(['undo']);
	expect(shellIn(folder)('stat -c %s big/* dev.db')).toBe(`${2 ** 31}\n${9 * megabyte}\n`);
});
