import {setTimeout as sleep} from 'node:timers/promises';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call, chunk, done} from '../support/server.ts';
import {openTerminal} from '../support/terminal.ts';

const numbered = (amount, line) => Array.from({length: amount}, (_, index) => line(`m${index}m`));
const marksIn = text => text.match(/m\d+m/g);
const clearsScreen = /\x1b\[[23]J|\x1bc|\x1b\[\?1049h|\x1b\[(1;1)?H/;

/** Streams `text` slowly enough for frames to be drawn. `midway` runs at each quarter. */
const slowly = (text, midway) => async response => {
	const pieces = text.match(/.{1,60}/gs);
	for (const [index, piece] of pieces.entries()) {
		response.write(chunk({content: piece}));
		await sleep(4);
		if (index % Math.ceil(pieces.length / 4) === 9) await midway?.();
	}
	response.end(done);
};

const code = numbered(60, mark => `const ${mark} = '${'long '.repeat(20)}';`);
const answer = [
	numbered(150, mark => `${mark} word`).join(' '),
	'```js',
	...code,
	'```',
	...numbered(30, mark => `- ${mark} item`),
	'The end.',
].join('\n');

test.for([
	[80, 24],
	[40, 12],
])('at %ix%i each line is printed once, and code copies as written', async ([columns, rows], context) => {
	const terminal = openTerminal(context, await setUp([slowly(answer)]), {columns, rows, args: ['go']});
	await terminal.sees(/The end\.\n\n›\n {2}.*scripted/);
	expect(marksIn(terminal.text())).toEqual(marksIn(answer));
	expect(terminal.emulator.buffer.active.getLine(2).isWrapped).toBe(false);
	expect(terminal.text()).toContain(`\n${code.join('\n')}\n`);
	expect(terminal.written()).not.toMatch(clearsScreen);
});

test('resizing in mid-stream loses and repeats nothing', async context => {
	const sizes = [
		[50, 20],
		[100, 30],
		[30, 10],
		[80, 24],
	];
	const resize = async () => {
		await sleep(300);
		terminal.resize(...sizes.shift());
		await sleep(300);
	};
	const terminal = openTerminal(context, await setUp([slowly(answer, resize)]), {args: ['go']});
	await terminal.sees(/The end\.\n\n›\n {2}.*scripted/);
	expect(marksIn(terminal.text())).toEqual(marksIn(answer));
	expect(terminal.text().match(/›/g)).toHaveLength(2);
	expect(terminal.written()).not.toMatch(clearsScreen);
});

test('escape sequences in answers, names, files and output are shown as text', async context => {
	const attack = '\x1b]0;owned\x07\x1b[2J';
	const replies = [
		{text: attack, ...call('create_file', {file: `a${attack}`, content: attack})},
		call('run_command', {command: 'cat a*'}),
		'Over.',
	];
	const terminal = openTerminal(context, await setUp(replies), {args: ['--mode', 'full', 'go']});
	await terminal.sees('Over.');
	await expect.poll(() => terminal.text().match(/␛\]0;owned␇/g).length).toBeGreaterThanOrEqual(4);
	expect(terminal.written()).not.toMatch(/\x1b\]0|\x1b\[2J/);
});

test('a running command shows its tail, Esc stops it, and the chat goes on', async context => {
	const replies = [call('run_command', {command: 'seq 1000 1050; sleep 300'}), 'Still here.'];
	const terminal = openTerminal(context, await setUp(replies), {args: ['--mode', 'full', 'go']});
	await terminal.sees(/sleep 300 +\ds\n.*1050\n/s);
	terminal.type('\x1b');
	await terminal.sees('Interrupted.');
	expect(terminal.text()).not.toContain('\n  1001');
	terminal.type('\x0f');
	await terminal.sees('\n1001\n');
	await terminal.say('and now');
	await terminal.sees('Still here.');
});

test('with NO_COLOR nothing is styled, and markdown keeps the marks that styles replace', async context => {
	const terminal = openTerminal(context, await setUp(['# Head\n`code` **bold** *slant*']), {
		args: ['go'],
		env: {NO_COLOR: '1'},
	});
	await terminal.sees('# Head\n`code` **bold** *slant*');
	expect(terminal.written()).not.toMatch(/\x1b\[[\d;]+m/);
});

test('a screen reader gets each line once, the status only as news, and no clock', async context => {
	const terminal = openTerminal(context, await setUp([slowly(answer)]), {
		args: ['go'],
		env: {INK_SCREEN_READER: 'true'},
	});
	await terminal.sees('The end.');
	expect(marksIn(terminal.written())).toEqual(marksIn(answer));
	expect(terminal.written()).not.toMatch(/ing \ds/);
	await terminal.sees(/The end\.\n\n {2}scripted · edit.*\n\n›$/);
	const spoken = terminal.written().length;
	terminal.type('abc');
	await terminal.sees(/› abc$/);
	expect(terminal.written().slice(spoken)).not.toContain('scripted');
	terminal.type('\x1b[Z');
	await terminal.sees('scripted · auto');
	expect(terminal.written().match(/scripted/g).length).toBeLessThan(10);
});

test('wide text keeps the cursor and the columns in place', async context => {
	const terminal = openTerminal(context, await setUp(['| 名前 | n |\n|---|---|\n| e\u0301 | 1 |\n| 漢字漢 | 2 |']));
	await terminal.ready();
	terminal.type('e\u0301é漢字');
	await terminal.sees('漢字');
	await expect.poll(() => terminal.emulator.buffer.active.cursorX).toBe(8);
	terminal.type('\r');
	await terminal.sees('名前    n\n──────  ─\ne\u0301       1\n漢字漢  2');
});
