import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';

const write = content => call('write_file', {file: 'a', content});
const check = ['--check', 'cat a; grep -q good a', '--output-format', 'json', '-p', 'go'];

test('a failing check goes back to the model until it passes', async () => {
	const {run, server} = await setUp([write('bad'), 'Done.', write('good'), 'Fixed.']);
	const {code, stdout, stderr} = await run(check);
	expect(server.lastMessage(2)).toMatch(/failed.*bad/s);
	expect([code, JSON.parse(stdout)]).toMatchObject([0, {result: 'Fixed.', checks: [{exit_code: 1}, {exit_code: 0}]}]);
	expect(stderr).toMatch(/Changed 1 file: a\nThen ran cat a; grep -q good a: exit 0\n$/);
});

test('after three tries the turn fails', async () => {
	const {run, server} = await setUp([write('bad'), ...Array(9).fill('Done.')]);
	const {code, stdout} = await run(check);
	expect([code, JSON.parse(stdout).is_error, server.requests.length]).toEqual([1, true, 5]);
});

test('a turn that changes nothing is not checked, and has no receipt', async () => {
	const {run} = await setUp(['Hello.']);
	expect(await run(['--check', 'false', '-p', 'hi'])).toEqual({code: 0, stdout: 'Hello.\n', stderr: ''});
});

test('the receipt says when nothing ran after the last change, whatever the model says', async () => {
	const {run} = await setUp([call('run_command', {command: 'true'}), write('x'), 'All tests pass.']);
	expect((await run(['--mode', 'full', '-p', 'go'])).stderr).toContain(
		'Changed 1 file: a\nNo command ran after the last change.',
	);
});

test('a command that runs on in the background is not reported as stopped', async () => {
	const {run} = await setUp([call('run_command', {command: 'touch a; sleep 300', background: true}), 'Done.']);
	const {stderr} = await run(['-p', 'go', '--mode', 'full']);
	expect(stderr).toContain('Run touch a; sleep 300: in the background');
	expect(stderr).not.toContain('stopped');
});
