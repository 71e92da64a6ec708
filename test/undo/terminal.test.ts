import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';
import {openTerminal} from '../support/terminal.ts';

/** A chat whose first turn has edited `a`, and whose second has removed `b` by a command. */
async function afterTwoTurns(context) {
	const script = [call('write_file', {file: 'a', content: 'new\n'}), 'One.', call('run_command', {command: 'rm b'})];
	const folder = await setUp([...script, 'Two.', 'Three.'], {a: 'old\n', b: 'kept\n'});
	const terminal = openTerminal(context, folder, {args: ['--mode', 'full']});
	/** Types, and waits for `expected` to be the last thing above the input line or the status line. */
	const step = async (keys, expected) => {
		terminal.type(keys);
		await terminal.sees(new RegExp(`${expected}\\s*(›[^\\n]*\\s*)?[^\\n]*scripted[^\\n]*$`));
	};
	const enter = async (text, expected) => {
		await step(text, `› ${text}[^]*`);
		await step('\r', expected);
	};
	const choose = async (label, expected) => {
		await step(label, `\\? ${label}\\s+❯ ${label}[^\\n]*`);
		await step('\r', expected);
	};
	await enter('first', 'after the last change\\.');
	await enter('second', 'Then ran rm b: exit 0');
	return {
		...folder,
		step,
		enter,
		choose,
		files: () => ['a', 'b'].map(file => folder.exists(file) && folder.read(file)),
		async nextRequest() {
			await enter('third', 'Three\\.');
			return JSON.stringify(folder.server.requests.at(-1).body.messages.slice(1));
		},
	};
}

const bothDiffs = '/diff\\s+a +\\+1 -1\\s+1 - old\\s+1 \\+ new\\s+b +\\+0 -1\\s+1 - kept';
const ways = 'Rewind what\\?[^]*Files only';

test('/diff, /undo and /redo, and the model hears of them', async context => {
	const {enter, step, files, nextRequest} = await afterTwoTurns(context);
	await enter('/diff', bothDiffs);
	await enter('/undo', 'while a command of "second" ran[^]*changed: b\\s+Take those changes back[^]*❯ Yes[^]*No');
	expect(files()).toEqual(['new\n', false]);
	await step('\r', 'Undid "second"\\.\\s+restored b');
	expect(files()).toEqual(['new\n', 'kept\n']);
	await enter('/redo', 'Redid "second"\\.\\s+removed b');
	expect(files()).toEqual(['new\n', false]);
	expect(await nextRequest()).toMatch(/Undid.*Redid.*third/);
});

test('a conflict is overwritten only on a yes, and /redo brings it back', async context => {
	const {enter, choose, files, write, run} = await afterTwoTurns(context);
	write('b', 'mine\n');
	expect(await run(['undo'])).toMatchObject({code: 1, stderr: expect.stringMatching(/conflict: b.*\nPass --force/)});
	await enter('/undo', 'conflict: b[^]*brings them back');
	expect(files()[1]).toBe('mine\n');
	await choose('Yes', 'restored b');
	expect(files()[1]).toBe('kept\n');
	await enter('/redo', 'Redid "second"\\.\\s+restored b');
	expect(files()[1]).toBe('mine\n');
});

test.for([
	['Files and chat', ['old\n', 'kept\n'], false],
	['Chat only', ['new\n', false], false],
	['Files only', ['old\n', 'kept\n'], true],
])('/rewind previews, then takes back: %s', async ([way, expected, remembers], context) => {
	const {enter, choose, step, files, nextRequest} = await afterTwoTurns(context);
	await enter('/rewind', '❯ second\\s+first');
	await choose(
		'first',
		`This would undo 2 turns\\.\\s+restore a\\s+restore b\\s+Seen while a command ran[^]*: b\\.\\s+${ways}`,
	);
	expect(files()).toEqual(['new\n', false]);
	await choose(way, remembers ? 'restored b' : 'ready to change\\.\\s+› first');
	expect(files()).toEqual(expected);
	await step('\x15', '\\n›');
	expect((await nextRequest()).includes('One.')).toBe(remembers);
});

test('what a chat-only rewind left in place still counts', async context => {
	const {enter, choose, step, files} = await afterTwoTurns(context);
	await enter('/rewind', '❯ second\\s+first');
	await choose('second', ways);
	await choose('Chat only', '› second');
	await step('\x15', '\\n›');
	await enter('/diff', bothDiffs);
	await enter('/rewind', '❯ first');
	await choose('first', ways);
	await choose('Files only', 'restored b');
	expect(files()).toEqual(['old\n', 'kept\n']);
});

/** The model edits `a`, and then runs a command during which the user saves `notes`. */
async function withSaveDuringCommand(start) {
	const command = 'touch ../began; until [ -e ../go ]; do sleep 0.05; done';
	const script = [call('write_file', {file: 'a', content: 'new'}), call('run_command', {command}), 'All done.'];
	const folder = await setUp(script, {a: 'old', notes: 'old'});
	const started = await start(folder);
	await expect.poll(() => folder.exists('../began')).toBe(true);
	folder.write('notes', 'mine');
	folder.write('../go', '');
	return {...folder, ...started, files: () => ['a', 'notes'].map(folder.read)};
}

test('/undo can keep a save that was made while a command ran', async context => {
	const {terminal, files} = await withSaveDuringCommand(async folder => {
		const terminal = openTerminal(context, folder, {args: ['--mode', 'full']});
		await terminal.say('go');
		return {terminal};
	});
	await terminal.sees('Changed 2 files');
	await terminal.say('/undo');
	await terminal.sees(/changed: notes\s+Take those changes back/);
	terminal.type('Keep');
	await terminal.sees('❯ Keep those');
	terminal.type('\r');
	await terminal.sees('restored a');
	expect(files()).toEqual(['old', 'mine']);
});

test.for([
	['\r', 0, ['old', 'old']],
	['k\r', 0, ['old', 'mine']],
	['n\r', 1, ['new', 'mine']],
	['\x04', 1, ['new', 'mine']],
])('inkling undo at a terminal asks, and takes %j for an answer', async ([keys, code, expected], context) => {
	const folder = await withSaveDuringCommand(({run}) => ({running: run(['-p', 'go', '--mode', 'full'])}));
	await folder.running;
	const {sees, type, exited} = openTerminal(context, folder, {args: ['undo']});
	await sees(/changed: notes\s+Take those changes back/);
	type(keys);
	expect([await exited, folder.files()]).toEqual([code, expected]);
});

test("/undo asks before it takes back a turn that is not this chat's, unless that was resumed", async context => {
	const folder = await setUp([call('write_file', {file: 'a', content: 'new'}), 'Done.'], {a: 'old'});
	await folder.run(['-p', 'elsewhere']);
	const other = openTerminal(context, folder);
	await other.say('/undo');
	await other.sees(/"elsewhere" is not from this chat.*restore a.*❯ No/s);
	expect(folder.read('a')).toBe('new');
	const resumed = openTerminal(context, folder, {args: ['-c']});
	await resumed.sees('Done.');
	await resumed.say('/undo');
	await resumed.sees('restored a');
});
