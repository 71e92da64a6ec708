import {expect, test} from 'vitest';
import {attempt} from '../../bench/tasks/attempt.ts';
import {faultOf, tasks} from '../../bench/tasks/tasks.ts';
import {cliPath} from '../support/cli.ts';
import {scratch} from '../support/scratch.ts';
import {call, scriptedServer} from '../support/server.ts';

test('no task is solved by doing nothing, or by repeating its prompt', () => {
	expect(tasks.filter(task => !faultOf(task, task.files, task.prompt))).toEqual([]);
});

const hello = call('create_file', {file: 'hello.txt', content: 'Hello, world!\n'});

test.each([
	[[hello, 'Done.'], {fault: undefined, stoppedBy: undefined, sent: 200, generated: 40}],
	[
		[hello, call('create_file', {file: 'b', content: ''})],
		{fault: 'b should have been left alone', stoppedBy: 'steps'},
	],
])('an attempt is limited, counted and judged by its files (%#)', async (replies, expected) => {
	const server = await scriptedServer(replies);
	const {project, home} = scratch();
	const rules = {baseUrl: server.url, model: 'scripted', window: 8192, maxRequests: 2, maxOutput: 50, seconds: 60};
	const result = await attempt('inkling', `"${process.execPath}" "${cliPath}"`, tasks[0], {...rules, project, home});
	expect(result).toMatchObject(expected);
	expect(server.requests[0].body).toMatchObject({temperature: 0, max_tokens: 50});
});
