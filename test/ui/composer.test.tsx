import {stripVTControlCharacters} from 'node:util';
import {render} from 'ink-testing-library';
import {expect, onTestFinished, test} from 'vitest';
import {App} from '../../source/ui/App.tsx';
import {layOut, verticalMove} from '../../source/ui/composer/buffer.ts';
import {Draft} from '../../source/ui/composer/draft.ts';
import {listRows} from '../../source/ui/dialogs/Dialog.tsx';
import {tokens} from '../../source/ui/style.ts';
import {assistantIn} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';

test.each([
	['one two', 'ctrl+a alt+f', 'one| two'],
	['one two', 'alt+b ctrl+k ctrl+a ctrl+y', 'two|one '],
	['a b/c d', 'ctrl+w ctrl+w ctrl+y ctrl+y', 'a b/c db/c d|'],
	['a\nb c', 'ctrl+u', 'a\n|'],
	['e\u0301👩‍👩‍👧漢', 'left backspace', 'e\u0301|漢'],
	['e\u0301x', 'home delete', '|x'],
])('%j, then %s', (text, keys, expected) => {
	const draft = new Draft();
	draft.set(text);
	for (const name of keys.split(' ')) draft.edit({name, text: ''});
	draft.insert('|');
	expect(draft.fullText).toBe(expected);
});

test('a long paste is one chip, even in pieces, and one key removes it', () => {
	const draft = new Draft();
	for (const text of ['$& 1\n2\n3\n4\n', '5']) draft.edit({name: 'paste', text});
	expect([draft.buffer.text, draft.fullText]).toEqual(['[pasted #1, 5 lines]', '$& 1\n2\n3\n4\n5']);
	draft.edit({name: 'backspace', text: ''});
	expect(draft.fullText).toBe('');
});

test('one long line from a terminal that does not mark pastes is one chip, however many pieces it has', () => {
	const draft = new Draft();
	for (let piece = 0; piece < 50; piece++) draft.edit({name: 'text', text: 'x'.repeat(1000)});
	expect([draft.buffer.text, draft.fullText]).toEqual(['[pasted #1, 50000 characters]', 'x'.repeat(50_000)]);
});

test('rows and the cursor go by the width of what is shown', () => {
	const buffer = {text: 'e\u0301 漢字漢 😀x', cursor: 9};
	expect(layOut(buffer, 9, 5)).toMatchObject({rows: ['e\u0301 漢字漢 ', '😀x'], x: 2, y: 1});
	expect(verticalMove(buffer, 9, -1)).toBe(3);
	expect(verticalMove(buffer, 9, 1)).toBeUndefined();
});

test('the details of a list line up after wide labels', () => {
	const items = ['漢字', 'abc'].map(label => ({label, detail: 'x'}));
	expect(listRows(items, 0, 2).map(row => stripVTControlCharacters(row))).toEqual(['❯ 漢字  x', '  abc   x']);
});

test('counts of tokens are short', () => {
	expect([999, 4096, 200_000, 999_999, 1_048_576].map(tokens)).toEqual(['999', '4.1k', '200k', '1M', '1.05M']);
});

async function mount(replies, files) {
	const folder = await setUp(replies, files);
	const app = render(<App assistant={assistantIn(folder).assistant} opening={{prompt: ''}} />);
	onTestFinished(() => app.unmount());
	const sees = text => expect.poll(() => app.frames.join('\n')).toContain(text);
	await sees('›');
	return {...folder, sees, type: keys => app.stdin.write(keys)};
}

test('@ completes a file loosely, and attaches a range of its lines', async () => {
	const {type, sees, server} = await mount(['Seen.'], {'src/deep/userStore.ts': '1\n2\n3\n4\n', 'src/other.ts': ''});
	type('see @usrsto');
	await sees('❯ src/deep/userStore.ts');
	for (const keys of ['\t', '\x7f', ':2-3, @nobody', '\r']) type(keys);
	await sees('Seen.');
	expect(server.lastMessage()).toMatch(/^<file name="src\/deep\/userStore.ts:2-3">\n2\n3\n.*see @src/s);
});

test('/ opens the menu, and an unknown command suggests the nearest', async () => {
	const {type, sees, server} = await mount();
	type('/co');
	await sees('/compact');
	type('ntxet');
	type('\r');
	await sees('Did you mean /context?');
	expect(server.requests).toEqual([]);
});

test('/export writes no file for an empty conversation', async () => {
	const {type, sees, exists} = await mount();
	type('/export notes.md\r');
	await sees('There is nothing to export yet.');
	expect(exists('notes.md')).toBe(false);
});
