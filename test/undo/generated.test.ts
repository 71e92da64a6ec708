import {expect, test} from 'vitest';
import {reportLines} from '../../source/undo/report.ts';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';
import {undoable} from './support.ts';

test('build output is counted, and a later build does not block the undo', async () => {
	const {turn, checkpoints, sh, read} = undoable({'.gitignore': 'out', source: 'old\n', 'out/a': 'old\n'});
	await turn('echo new > source; for name in a b c; do cp source out/$name; done');
	sh('echo later > out/c');
	expect(reportLines(await checkpoints.undo()).slice(1)).toEqual([
		'  restored source',
		'  reset 2 files in ignored folders',
		'  not covered: out/c (in an ignored folder, and changed since)',
	]);
	expect(['source', 'out/a', 'out/c'].map(read)).toEqual(['old\n', 'old\n', 'later\n']);
});

test('an ignored log that grew after the turn does not block the undo', async () => {
	const {turn, checkpoints, sh, read} = undoable({'.gitignore': '*.log', source: 'old\n', 'logs/test.log': 'one\n'});
	await turn('echo new > source; echo two >> logs/test.log; echo two > new.log');
	sh('echo three >> logs/test.log; echo three >> new.log');
	expect(
		reportLines(await checkpoints.undo())
			.slice(1)
			.sort(),
	).toEqual([
		'  not covered: logs/test.log (ignored, and changed since)',
		'  not covered: new.log (ignored, and changed since)',
		'  restored source',
	]);
	expect(read('logs/test.log')).toBe('one\ntwo\nthree\n');
});

test("the repository's ignore rules hold in one of its packages", async () => {
	const {turn} = undoable({'../.git/HEAD': '', '../.gitignore': 'lib/', source: ''}, {home: '/nowhere'});
	expect((await turn('mkdir lib; touch lib/a made')).changed).toEqual(['made']);
});

test.each([
	['a log by the check', [], 'echo run >> t.log; mkdir -p logs; echo run >> logs/a', 'old\n'],
	['source by the check', [], 'echo run >> other', 'new\n'],
	[
		'an ignored file by the model',
		[call('run_command', {command: 'echo x >> logs/data'})],
		'echo run >> t.log',
		'new\n',
	],
])('undo reaches an edit past a turn only if that did no work: %s', async (_, calls, check, expected) => {
	const script = [call('run_command', {command: 'echo new > source'}), 'Done.', ...calls, 'An answer.'];
	const folder = await setUp(script, {'.gitignore': '*.log\nlogs/', source: 'old\n', 'logs/data': ''});
	for (const prompt of ['edit', 'ask']) await folder.run(['-p', prompt, '--mode', 'full', '--check', check]);
	await folder.run(['undo']);
	expect(folder.read('source')).toBe(expected);
	await folder.run(['redo']);
	expect(folder.read('source')).toBe('new\n');
});
