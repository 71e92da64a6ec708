import {expect, test} from 'vitest';
import {reportLines} from '../../source/undo/report.ts';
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
