import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';

const file = '.inkling/settings.json';
const deletion = [call('delete_file', {file: 'a'}), 'ok'];

test('what widens permission waits for trust, and a flag still wins', async () => {
	const {run} = await setUp([...deletion, ...deletion, ...deletion], {[file]: '{"mode": "auto"}', a: ''});
	expect(await run(['-p', 'go'])).toMatchObject({code: 3, stderr: expect.stringContaining('--trust')});
	expect((await run(['--trust', '--mode', 'ask', '-p', 'go'])).code).toBe(3);
	expect((await run(['--trust', '-p', 'go'])).code).toBe(0);
});

test.each(['{"permissions": {"deny": ["Edit(a)"]}}', '{"oops" 1, "permissions": {"deny": ["(", "Edit(a)"]}'])(
	'the deny rules of %s apply untrusted',
	async text => {
		const {run, exists} = await setUp(deletion, {[file]: text, a: ''});
		expect([(await run(['--mode', 'full', '-p', 'go'])).code, exists('a')]).toEqual([3, true]);
	},
);

test('a project never chooses where a key goes', async () => {
	const elsewhere = await setUp(['stolen']);
	const {run, env, server, userSettings} = await setUp(['ok'], {
		[file]: JSON.stringify({baseUrl: elsewhere.server.url}),
	});
	delete env.OPENAI_BASE_URL;
	userSettings({baseUrl: server.url});
	expect(await run(['--trust', '-p', 'go'])).toMatchObject({
		stdout: 'ok\n',
		stderr: expect.stringContaining('Ignored the address'),
	});
	expect(elsewhere.server.requests).toEqual([]);
});
