import {execFileSync} from 'node:child_process';
import {expect, test} from 'vitest';
import {projectWith} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {needs} from '../support/scratch.ts';
import {call} from '../support/server.ts';

test('the built command runs what is read-only, and names the flag for the rest', async () => {
	const commands = ['cat a.txt', 'ls && touch x'].map(command => call('run_command', {command}));
	const {run, exists, server} = await setUp([...commands, 'Done.'], {'a.txt': 'marker'});
	const {stderr, code} = await run(['-p', 'go']);
	expect(stderr).toContain("--allow 'Bash(touch x)'");
	expect(JSON.stringify(server.requests[1])).toContain('marker');
	expect([code, exists('x')]).toEqual([3, false]);
});

test('the built library finds the grammar too', async () => {
	const {project, env} = await setUp();
	const program = `
		const {createAssistant} = await import('${new URL('../../dist/library/index.js', import.meta.url)}');
		const calls = [{id: '1', name: 'run_command', arguments: '{"command": "echo hi"}'}];
		console.log((await createAssistant().executor.run({text: '', calls}))[0].text);`;
	const output = execFileSync(process.execPath, ['--input-type=module', '-e', program], {cwd: project, env});
	expect(String(output)).toBe('hi\n[Exit code 0]\n');
});

test('the grammar is loaded only once a command is judged', async () => {
	const script = [call('read_file', {file: '.'}), 'Done.', call('run_command', {command: 'ls'}), 'Done.'];
	const {run, at} = await setUp(script, {
		'report.cjs': "process.on('exit', () => console.error(Object.keys(require.cache).join()))",
	});
	const loaded = async () => (await run(['-p', 'go'], {env: {NODE_OPTIONS: `-r ${at('report.cjs')}`}})).stderr;
	expect(await loaded()).not.toContain('tree-sitter');
	expect(await loaded()).toContain('tree-sitter');
});

test('auto mode confines a command without asking', async context => {
	needs(context, 'bwrap');
	const command = 'cat /proc/1/comm; touch inside ../outside';
	const {run, exists, server} = await setUp([call('run_command', {command}), 'Done.']);
	const {code, stdout} = await run(['-p', 'go', '--mode', 'auto', '--output-format', 'json']);
	expect(server.lastMessage()).toMatch(/^bwrap\n.*Read-only file system/);
	expect([code, exists('../outside'), JSON.parse(stdout).files_changed]).toEqual([0, false, ['inside']]);
});

test.runIf(process.platform === 'linux')("the sandbox is looked for on the assistant's own PATH", async () => {
	const {assistant} = projectWith({}, {env: {HOME: (await setUp()).home, PATH: '/nowhere'}});
	expect(await assistant.permissions.sandbox.problem()).toContain('not installed');
});
