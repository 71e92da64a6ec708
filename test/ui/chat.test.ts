import {setTimeout as sleep} from 'node:timers/promises';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call, calls, chunk} from '../support/server.ts';
import {openTerminal} from '../support/terminal.ts';

test('results appear inline, in order, and earlier turns are remembered', async context => {
	const work = calls(
		['read_file', {file: 'a.txt'}],
		['write_file', {file: 'a.txt', content: 'new\n'}],
		['read_file', {file: 'a.txt/b'}],
	);
	const folder = await setUp([{text: 'On it.', ...work}, 'All done.', 'Again.'], {'a.txt': 'old\n'});
	const terminal = openTerminal(context, folder);
	await terminal.say('change it');
	await terminal.sees(
		/change it.*On it\..*Read a\.txt +1 line.*Write a\.txt.*- ?old.*\+ ?new.*does not exist.*All done\./s,
	);
	await terminal.say('and now?');
	await terminal.sees('Again.');
	expect(JSON.stringify(folder.server.requests[2].body)).toMatch(/change it.*All done.*and now/);
});

test.for([
	['y', false],
	['n', true],
])('%s answers an approval', async ([key, remains], context) => {
	const folder = await setUp([call('delete_file', {file: 'a.txt'}), 'Noted.'], {'a.txt': 'precious\n'});
	const terminal = openTerminal(context, folder, {args: ['remove it']});
	await terminal.sees(/precious.*Allow/s);
	await sleep(700);
	terminal.type(key);
	await terminal.sees('Noted.');
	expect(folder.exists('a.txt')).toBe(remains);
});

test.for(['Ctrl+C', 'SIGTERM', 'SIGINT'])('%s in mid-stream restores the terminal', async (way, context) => {
	const terminal = openTerminal(
		context,
		await setUp([response => void response.write(chunk({content: 'Thinking aloud'}))]),
	);
	await terminal.say('go');
	await terminal.sees('Thinking aloud');
	const pressing = setInterval(() => way === 'Ctrl+C' && terminal.type('\x03'), 200);
	if (way !== 'Ctrl+C') terminal.signal(way);
	await terminal.exited;
	clearInterval(pressing);
	expect(terminal.isRestored()).toBe(true);
});
