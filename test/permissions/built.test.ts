import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';

test('the built command runs what is read-only, and names the flag for the rest', async () => {
	const commands = ['cat a.txt', 'ls && touch x'].map(command => call('run_command', {command}));
	const {run, exists, server} = await setUp([...commands, 'Done.'], {'a.txt': 'marker'});
	const {stderr, code} = await run(['-p', 'go']);
	expect(stderr).toContain("--allow 'Bash(touch x)'");
	expect(JSON.stringify(server.requests[1])).toContain('marker');
	expect([code, exists('x')]).toEqual([3, false]);
});
