import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call, calls} from '../support/server.ts';

const flags = attempts => [
	'--mode',
	'full',
	'--check',
	'grep -q good a',
	'--attempts',
	attempts,
	'--output-format',
	'json',
];
const edit = (old_text, new_text) => ['edit_file', {file: 'a', old_text, new_text}];
/** It reads, edits and runs a command, and then only claims to be done. */
const failedAttempt = mark => [
	calls(['read_file', {file: 'a'}], edit('start', mark), ['run_command', {command: `rm keep; touch ${mark}`}]),
	...Array(4).fill('Done.'),
];

test('a failed attempt leaves no trace in the files, the conversation or undo', async () => {
	const replies = [...failedAttempt('bad'), call(...edit('start', 'good')), 'Fixed.', 'Yes.'];
	const {run, read, exists, server} = await setUp(replies, {a: 'start', keep: ''});
	const {code, stdout, stderr} = await run([...flags('3'), '-p', 'go']);
	expect([code, read('a'), exists('keep'), exists('bad')]).toEqual([0, 'good', true, false]);
	expect(JSON.parse(stdout)).toMatchObject({result: 'Fixed.', attempts: 2, files_changed: ['a']});
	expect(stderr).toContain('Made 2 attempts.');
	await run(['-c', '-p', 'Sure?']);
	for (const index of [5, -1])
		expect(JSON.stringify(server.requests.at(index).body.messages)).not.toContain('touch bad');
	await run(['undo']);
	expect([read('a'), exists('keep'), (await run(['undo'])).code]).toEqual(['start', true, 1]);
});

test("the last attempt's work stays", async () => {
	const {run, read, exists} = await setUp([...failedAttempt('one'), ...failedAttempt('two')], {a: 'start', keep: ''});
	const {code, stdout} = await run([...flags('2'), '-p', 'go']);
	expect([code, JSON.parse(stdout).attempts, read('a'), exists('one'), exists('two')]).toEqual([
		1,
		2,
		'two',
		false,
		true,
	]);
});

test.each([
	[['--attempts', '2'], 'needs a check'],
	[['--attempts', '0', '--check', 'true'], 'at least 1'],
])('%j is refused', async (given, cause) => {
	const {run, server} = await setUp();
	expect(await run([...given, '-p', 'go'])).toMatchObject({code: 2, stderr: expect.stringContaining(cause)});
	expect(server.requests).toEqual([]);
});

test('a file that changed only while the check ran is not taken back', async () => {
	const {run, read} = await setUp(failedAttempt('one'), {a: 'start', keep: ''});
	const {code, stderr} = await run([
		'--mode',
		'full',
		'--check',
		'echo saved > mine; false',
		'--attempts',
		'2',
		'-p',
		'go',
	]);
	expect([code, read('mine'), stderr]).toEqual([
		1,
		'saved\n',
		expect.stringContaining('mine changed while the check ran'),
	]);
});
