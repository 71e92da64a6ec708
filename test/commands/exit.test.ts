import {spawnSync} from 'node:child_process';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {needs} from '../support/scratch.ts';
import {call} from '../support/server.ts';
import {patience} from './processes.ts';

// Found by their arguments, since a sandbox has process ids of its own.
const countRunning = mark =>
	spawnSync('ps', ['-A', '-o', 'args='], {encoding: 'utf8'})
		.stdout.split('\n')
		.filter(line => line.startsWith(`${mark} 300`)).length;

const ways = ['full', 'auto'].flatMap(mode => ['finishing', 'SIGINT', 'SIGTERM', 'SIGKILL'].map(way => [mode, way]));

test.for(ways)('in %s mode, nothing is left after %s', async ([mode, way], context) => {
	needs(context, 'ps');
	if (mode === 'auto') needs(context, 'bwrap');
	const {run, server, root, project, home} = await setUp();
	const name = `${root}-sleeper`;
	const command = `trap '' TERM; (exec -a ${name} sleep 300)`;
	server.script.push(call('run_command', {command, background: true}));
	const started = () => expect.poll(() => countRunning(name), patience).toBe(way === 'finishing' ? 1 : 2);
	server.script.push(way === 'finishing' ? () => started().then(() => 'Done.') : call('run_command', {command}));
	const running = run(['-p', 'go', '--mode', mode]);
	if (way !== 'finishing') await started().then(() => running.child.kill(way));
	expect((await running).code).toBe({finishing: 0, SIGINT: 130, SIGTERM: 143, SIGKILL: null}[way]);
	const temps = () => fs.readdirSync(home, {recursive: true}).filter(name => name.includes('sandbox-'));
	await expect.poll(() => [countRunning(name), fs.readdirSync(project), temps()], patience).toEqual([0, [], []]);
});
