import {expect, test} from 'vitest';
import {runTurn} from '../../source/assistant/turn.ts';
import {assistantIn} from '../support/assistant.ts';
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

test('in the library, a turn that changes nothing is not checked, and has no receipt', async () => {
	const {assistant} = assistantIn(await setUp(['Hello.']), {check: 'false'});
	const {outcome, receipt} = await runTurn(assistant, 'hi');
	expect([outcome, receipt]).toEqual(['done', undefined]);
});

test('in a pipe it is checked, and a pass is told only in the result', async () => {
	const {run} = await setUp(['Hello.'], {a: 'good'});
	const {code, stdout, stderr} = await run(check);
	expect([code, stderr, JSON.parse(stdout).checks]).toMatchObject([0, '', [{passed: true}]]);
});

test('a model that only claims a fix is told once, and may then make it', async () => {
	const {run, server} = await setUp(['Fixed.', write('good'), 'Fixed now.']);
	expect((await run(check)).code).toBe(0);
	expect(server.lastMessage(1)).toMatch(/changed no file.*If you were not, change nothing/);
});

test.each([
	['plan', 1],
	['ask', 1],
	['edit', 2],
])('in %s mode, a question in a red project fails after %i requests, and keeps its answer', async (mode, requests) => {
	const {run, server} = await setUp(Array(9).fill('It adds.'));
	const {code, stdout} = await run(['--mode', mode, '--check', 'echo >> log; false', ...check.slice(2)]);
	expect([code, server.requests.length]).toEqual([1, requests]);
	expect(JSON.parse(stdout)).toMatchObject({
		is_error: true,
		answer: 'It adds.',
		error: expect.stringContaining('check fails'),
	});
});

test.each([
	['(echo red; exit 1) 2>&1 | tail -5', 1],
	['(seq 3; exit 1) | head -1', 1],
	['yes | head -1; grep x /dev/null | wc -l', 0],
])('the check %s exits with %i', async (command, expected) => {
	const {run} = await setUp(['Done.', 'Done.']);
	const {code, stdout} = await run(['--check', command, ...check.slice(2)]);
	expect([code, JSON.parse(stdout).checks[0].passed]).toEqual([expected, expected === 0]);
});

test('a check that the turn rewrote has not passed, until a later run begins with it', async () => {
	const rewrite = call('edit_file', {file: 'check.sh', old_text: 'false', new_text: 'true'});
	const {run} = await setUp([rewrite, 'Done.', 'Done.'], {'check.sh': 'false'});
	const flags = ['--check', 'sh check.sh', ...check.slice(2)];
	const {code, stdout, stderr} = await run(flags);
	expect([code, JSON.parse(stdout)]).toMatchObject([
		1,
		{checks: [{exit_code: 0, passed: false}], check_scripts_changed: ['check.sh']},
	]);
	expect(stderr).toContain("Changed the check's own script, so a pass proves nothing: check.sh");
	expect((await run(flags)).code).toBe(0);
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
