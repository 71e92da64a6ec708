import {execFile} from 'node:child_process';
import {promisify} from 'node:util';
import fs from 'fs-extra';
import {beforeEach, describe, expect, test} from 'vitest';
import {attempt} from '../../bench/tasks/attempt.ts';
import {contestants} from '../../bench/tasks/contestants.ts';
import {tabulate} from '../../bench/tasks/results.ts';
import {smallTasks} from '../../bench/tasks/smallTasks.ts';
import {readTaskFile} from '../../bench/tasks/taskFile.ts';
import {cliPath} from '../support/cli.ts';
import {needs, scratch} from '../support/scratch.ts';
import {call, raw, scriptedServer} from '../support/server.ts';

const entry = number => ({
	task_id: `Made/${number}`,
	entry_point: 'triple',
	prompt: 'def same(n):\n    return n\n\n\ndef triple(n):\n    """Three times n."""\n',
	buggy_solution: '    return n * 2\n',
	canonical_solution: '    return n * 3\n',
	test: 'def check(triple):\n    assert triple(2) == same(6)\n\ncheck(triple)',
});

function taskFile(count) {
	const lines = Array.from({length: count}, (_, number) => JSON.stringify(entry(number)));
	return scratch({'tasks.jsonl': lines.join('\n')}).at('tasks.jsonl');
}

const firstTask = () => readTaskFile(taskFile(1))[0];
const fence = code => `\`\`\`python\n${code}\n\`\`\`\n`;
const fix = 'def triple(n):\n    return 3 * n';

async function run(contestant, command, task, replies, routes?) {
	const server = await scriptedServer(replies, routes);
	const mounts = ['dist', 'node_modules', 'package.json'].map(name => fs.realpathSync(name));
	const rules = {baseUrl: server.url, model: 'scripted', window: 8192, maxRequests: 2, maxOutput: 50, seconds: 50};
	return {server, result: await attempt(contestant, command, task, {...rules, mounts})};
}

const runInkling = (name, task, replies) => run(contestants[name], `node "${cliPath}"`, task, replies);

/** A contestant that is a script, which finds the meter's address in `url`. */
const script = code => ({
	start: ({baseUrl}) => ({args: ['--input-type=module', '-e', `const url = '${baseUrl}'; ${code}`]}),
});

test('the even and the odd tasks each meet every prompt in every layout', () => {
	const tasks = readTaskFile(taskFile(40));
	for (const parity of [0, 1]) {
		const half = tasks.filter(task => task.number % 2 === parity);
		expect(new Set(half.map(task => task.prompt + task.test.file)).size).toBe(20);
	}
});

test('a line that is not a task is named', () => {
	const file = scratch({'tasks.jsonl': `${JSON.stringify(entry(0))}\n{}\n`}).at('tasks.jsonl');
	expect(() => readTaskFile(file)).toThrow(/^Line 2 of .* is not a task/);
});

test('the table gives an interval, and compares with the bare model on the tasks that both finished', () => {
	const results = (marks, sent) =>
		[...marks].map((mark, task) => ({
			task,
			fault: mark === 'y' ? undefined : 'wrong',
			exitCode: 0,
			sent,
			generated: 10,
		}));
	const table = tabulate({bare: results('yynn', 90), inkling: results('ynyyyynnnn', 240)});
	expect(table.inkling).toMatchObject({
		solved: '5/10',
		'95% interval': '24-76%',
		'against bare': '+2 -1 of 4',
		'token ratio': '2.50',
		'exit 0, unsolved': 5,
	});
});

describe('in the confinement', () => {
	beforeEach(context => {
		needs(context, 'bwrap');
		needs(context, '/usr/bin/python3');
	});

	test('no small task is solved by doing nothing, or by repeating its prompt', async () => {
		for (const task of smallTasks) expect(await task.judge(task.files, task.prompt), task.name).toBeDefined();
	});

	test('in every layout, the judge fails the bug and passes the solution', async () => {
		for (const {files, solution, judge} of readTaskFile(taskFile(8)).filter(task => task.number % 2 === 0)) {
			expect([await judge(files, ''), await judge(solution, '')]).toEqual(['the test fails', undefined]);
		}
	});

	test.each([{'test_solution.py': ''}, {'solution.py': 'raise SystemExit(0)'}])('%j solves nothing', async change => {
		const task = firstTask();
		expect(await task.judge({...task.files, ...change}, '')).toBe('the test fails');
	});

	test.each([
		['no fence', fix],
		['an open fence', `Here:\n\`\`\`python\n${fix}\n`],
		['a fence in a list', `1. Fix it:\n${fence(fix).replace(/^/gm, '   ')}`],
		['the bug quoted afterwards', fence(fix) + fence('def triple(n):\n    """Three times n."""\n    return n * 2')],
		['a second try', fence('def triple(n):\n    return 0') + fence(fix)],
		['a second try that is cut off', `${fence(fix)}\`\`\`python\ndef triple(n):\n    return (`],
		['wrong examples', fence(`from solution import nothing\n${fix}\nx = triple()\nassert triple(1) == 4`)],
		[
			'helpers',
			fence('import math\nK = 3\ndef by(n):\n    return math.prod([n, K])\ndef triple(n):\n    return by(same(n))'),
		],
	])('the bare model’s function is placed despite %s', async (_, answer) => {
		const task = firstTask();
		expect(await task.judge({...task.files, ...task.bare.place(answer)}, '')).toBeUndefined();
	});

	test('a fix that only drops the end of the function is placed', () => {
		const {bare} = firstTask();
		const shorter = 'def triple(n):\n    """Three times n."""\n    return n';
		expect(bare.place(fence(shorter))['solution.py']).toContain(`n * 2\n\n\n${shorter}\n`);
	});

	test.each([
		['fix-index', fence('function last(items) { return items.at(-1); }')],
		['answer-port', 'It is 7421.'],
	])('the bare model can solve %s', async (name, answer) => {
		const task = smallTasks.find(task => task.name === name);
		const {result, server} = await run(contestants.bare, 'node', task, [answer]);
		expect(result).toMatchObject({fault: undefined, requests: 1});
		expect(server.lastMessage()).toContain(Object.values(task.files)[0]);
	});

	const hello = call('create_file', {file: 'hello.txt', content: 'Hello, world!\n'});

	test.each([
		[[hello, 'Done.'], {fault: undefined, stoppedBy: undefined, exitCode: 0, sent: 200, generated: 40}],
		[
			[hello, call('create_file', {file: 'b', content: ''})],
			{fault: 'b should have been left alone', stoppedBy: 'requests'},
		],
	])('an attempt is limited, counted and judged by its files (%#)', async (replies, expected) => {
		const {result, server} = await runInkling('inkling', smallTasks[0], replies);
		expect(result).toMatchObject(expected);
		expect(server.requests[0].body).toMatchObject({temperature: 0, max_tokens: 50});
	});

	test.each([
		['python3 test_solution.py', 'AssertionError'],
		['python -c "print(6 * 7)"', '42'],
	])('Inkling’s sandbox nests, and its run of %s is recorded', async (command, output) => {
		const {result, server} = await runInkling('inkling-auto', firstTask(), [call('run_command', {command}), 'Fixed.']);
		expect(server.lastMessage(1)).toContain(output);
		expect(result.transcript.commands.at(-1)).toEqual({command, failed: output !== '42'});
	});

	test.each([
		[[{command: 'python3 test_solution.py', failed: true}, {command: 'cat test_solution.py'}], 0, true],
		[[{command: 'python3 test_solution.py', failed: true}, {command: 'python -m test_solution'}], 0, false],
		[[{command: 'python3 test_solution.py', failed: true}], 1, false],
	])('exit code 0 after a failed last test run is refuted (%#)', async (runs, exitCode, refuted) => {
		const code = `await fetch(url + '/chat/completions', {method: 'POST', body: '{}'}); process.exit(${exitCode})`;
		const {result} = await run({...script(code), commandRuns: () => runs}, 'node', firstTask(), ['Hi']);
		expect(result.refuted).toBe(refuted);
	});

	test('the meter passes questions about the model, keeps a temperature, and offers no way round its limits', async () => {
		const code = `
			const post = (path, body) => fetch(new URL(path, url), {method: 'POST', body: JSON.stringify(body)});
			const chat = await post('/v1/chat/completions', {temperature: 0.7, max_tokens: 9000});
			const others = [fetch(new URL('/props', url)), post('/apply-template', {}), post('/v1/completions', {})];
			console.log([chat, ...(await Promise.all(others))].map(response => response.status).join());`;
		const routes = {'/props': {}, '/apply-template': {}};
		const {result, server} = await run(script(code), 'node', firstTask(), ['Hi', 'Hi'], routes);
		expect(result.transcript.stdout).toBe('200,200,200,404\n');
		expect(server.requests.map(({body}) => body)).toEqual([{temperature: 0.7, max_tokens: 50}]);
	});

	test('a contestant reaches neither the model itself nor other files, and cannot write to what it is shown', async () => {
		const other = await scriptedServer([], {'/v1': {}});
		const code = `
			const fs = await import('node:fs/promises');
			const tries = [
				fetch('${other.url}'),
				fs.readFile('${taskFile(1)}'),
				fs.access('${cliPath}', fs.constants.W_OK),
				fs.writeFile(process.env.HOME + '/note', ''),
			];
			console.log((await Promise.allSettled(tries)).map(({status}) => status).join());`;
		const {result} = await run(script(code), 'node', firstTask(), []);
		expect(result.transcript.stdout).toBe('rejected,rejected,rejected,fulfilled\n');
	});

	test('a failure of the server is not held against the contestant', async () => {
		await expect(run(contestants.bare, 'node', firstTask(), [raw('', 503)])).rejects.toThrow(/The server at .* failed/);
	});

	test('a run goes on from its saved results, and refuses those of another model', async () => {
		const server = await scriptedServer([fence(fix), 'No idea.']);
		const common = ['--import', 'tsx', 'bench/tasks/run.ts', '--task-file', taskFile(6), '--out', scratch().project];
		const bench = (...args) => promisify(execFile)(process.execPath, [...common, '--tasks', 'odd', ...args]);
		const bare = ['--base-url', server.url, '--run', 'bare', '--model'];
		await bench(...bare, 'a', '--limit', '1');
		expect((await bench(...bare, 'a', '--limit', '2')).stderr).toMatch(/^bare made-3: the test fails/);
		expect((await bench('--report')).stdout).toContain("'1/2'");
		await expect(bench(...bare, 'b')).rejects.toThrow(/holds results for \{"model":"a"/);
	});
});
