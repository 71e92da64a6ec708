import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {holdAbsentPath} from '../../source/exec/sandbox/bubblewrap.ts';
import {protectedNames} from '../../source/files/places.ts';
import {judgeIn} from '../permissions/judge.ts';
import {runCli, setUp} from '../support/cli.ts';
import {undoable} from './support.ts';

function holdAll({at}) {
	const held = protectedNames.map(name => holdAbsentPath(at(name)));
	return () => held.map(letGo => letGo());
}

test.each(['appear', 'go'])('mount points that %s during a command are no part of its turn', async way => {
	const project = undoable({a: 'old'});
	const {checkpoints, sh, tree} = project;
	const start = tree();
	let letGo = way === 'go' ? holdAll(project) : undefined;
	checkpoints.beginTurn({id: 'turn', label: ''});
	const after = await checkpoints.before('project');
	sh('echo new > a');
	if (letGo) letGo();
	else letGo = holdAll(project);
	expect([await after(), await checkpoints.endTurn()]).toEqual([['a'], ['a']]);
	if (way === 'appear') letGo();
	expect(await checkpoints.undo()).toMatchObject({restored: ['a'], removed: [], notCovered: [], unwatched: []});
	expect(tree()).toEqual(start);
	await checkpoints.redo();
	expect(fs.readdirSync(project.project)).toEqual(['a']);
});

test('a mount point is not taken for a repository, whose ignored secrets a search would pass by', async () => {
	const project = judgeIn({'.gitignore': '.env\n', '.env': 'KEY=1'});
	const letGo = holdAll(project);
	expect((await project.judge('rg --hidden KEY')).verdict).toBe('ask');
	letGo();
	project.write('.git/HEAD', '');
	expect((await project.judge('rg --hidden KEY')).verdict).toBe('allow');
});

test("a mount point does not cut a project off from its repository's instructions", async () => {
	const {at, env, server} = await setUp(['ok'], {'.git/HEAD': '', 'AGENTS.md': 'Use tabs.', 'part/a': ''});
	const letGo = holdAll({at: name => at(`part/${name}`)});
	const {stderr} = await runCli(['-p', 'go'], {project: at('part'), env});
	letGo();
	expect([JSON.stringify(server.requests[0].body), stderr]).toEqual([expect.stringContaining('Use tabs.'), '']);
});
