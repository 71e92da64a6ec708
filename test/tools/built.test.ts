import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {calls} from '../support/server.ts';

test('the built command reports a syntax error in each language, and only where there is one', async () => {
	const files = {
		'a.json': '{"a":',
		'a.py': 'def f(:\n',
		'a.js': 'function f() { export const a = 1; }',
		'a.ts': 'let a: = 1',
		'sound.ts': 'let a: number = 1',
	};
	const writes = Object.entries(files).map(([file, content]) => ['create_file', {file, content}]);
	const {run, server} = await setUp([calls(...writes), 'Done.']);
	await run(['-p', 'go']);
	const results = server.requests[1].body.messages.slice(-writes.length);
	expect(results.map(({content}) => content.includes('syntax error, at line 1'))).toEqual([
		true,
		true,
		true,
		true,
		false,
	]);
});
