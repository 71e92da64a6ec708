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
