import {expect, onTestFinished, test, vi} from 'vitest';
import {createToolExecutor} from '../../source/assistant/standalone.ts';
import {toolOutput} from '../../source/toolkit/tool.ts';
import {setUp} from '../support/cli.ts';
import {needs, scratch} from '../support/scratch.ts';
import {call, calls} from '../support/server.ts';

const secret = 'dummy_4eC39HqLyjWDarjtT1zdp7dc';

test('a secret reaches the model by no path, but for the words that the user typed', async () => {
	const hook = [{hooks: [{type: 'command', command: 'echo "hook $API_TOKEN"'}]}];
	const {run, server, userSettings} = await setUp(
		[calls(['run_command', {command: 'env'}], ['skill', {name: 'deploy'}]), 'Done.'],
		{
			'AGENTS.md': `rule ${secret}`,
			'.claude/skills/deploy/SKILL.md': `---\ndescription: skill ${secret}\n---\nbody ${secret}`,
			'.claude/commands/go.md': `command ${secret} $ARGUMENTS`,
		},
	);
	userSettings({hooks: {UserPromptSubmit: hook}});
	const env = {API_TOKEN: secret, MY_PASSWORD: 'Typed#2026', COPY: 'dummy-key'};
	const {stderr} = await run(['--mode', 'full', '-p', '/go Typed#2026'], {env, input: `piped ${secret}`});
	const sent = JSON.stringify(server.requests.map(request => request.body));
	for (const path of ['rule ', 'skill ', 'body ', 'command ', 'hook ', 'piped ', 'API_TOKEN='])
		expect(sent).toContain(`${path}[masked:API_TOKEN]`);
	expect(sent).toContain('] Typed#2026');
	expect(sent).not.toMatch(/dummy[_-]|COPY/);
	expect(stderr).toContain('Secrets in the piped input were masked.');
});

test("the check sees the real .env, masked, and the model's commands do not", async context => {
	needs(context, 'bwrap');
	const many = Object.fromEntries(Array.from({length: 310}, (_, index) => [`a${index}/.keep`, '']));
	const {run, server} = await setUp(
		[call('run_command', {command: 'sh show; touch a'}), 'Done.', call('run_command', {command: 'touch b'}), 'Done.'],
		{...many, '.env': 'PORT=3000\n', 'z/z/.env': `A=${secret}\n`, show: 'cat .env z/z/.env'},
	);
	const {code} = await run(['--mode', 'auto', '--deny', 'Read(.env)', '--check', 'sh show && test -e b', '-p', 'go']);
	expect(server.lastMessage(1)).toContain('.env: Permission denied');
	expect(server.lastMessage(2)).toContain('PORT=3000\nA=[masked:A]');
	expect(code).toBe(0);
});

test("a program's own loop gets values masked and within the limit, and otherwise as they were", async () => {
	const {home} = scratch();
	vi.stubEnv('HOME', home);
	vi.stubEnv('API_TOKEN', secret);
	onTestFinished(() => void vi.unstubAllEnvs());
	const executor = createToolExecutor();
	const resultOf = async execute => {
		executor.clearTools();
		executor.registerTool({name: 'mine', description: 'Mine.', execute});
		return (await executor.executeToolCall({id: '1', type: 'function', function: {name: 'mine', arguments: '{}'}}))
			.result;
	};
	for (const value of [12, undefined, null, new Map(), {at: new Date()}])
		expect(await resultOf(() => value)).toBe(value);
	expect(await resultOf(() => `is ${secret}`)).toBe('is [masked:API_TOKEN]');
	expect(await resultOf(() => ({rows: [1, secret]}))).toEqual({rows: [1, '[masked:API_TOKEN]']});
	expect(await resultOf(() => toolOutput({text: secret}))).toMatchObject({text: '[masked:API_TOKEN]'});
	for (const long of ['x'.repeat(100_000), ['x'.repeat(100_000)]])
		expect(await resultOf(() => long)).toMatch(/^.{14000,15000}\n\[\d+ characters left out\]\n.{14000,15000}$/);
	await expect(resultOf(() => Promise.reject(new Error(secret)))).rejects.toThrow('failed: [masked:API_TOKEN]');
});
