import fc from 'fast-check';
import {expect, test} from 'vitest';
import {diffDisplay, diffFiles} from '../../source/files/diff.ts';
import {replaceText} from '../../source/files/edit/replaceText.ts';
import {blockSize} from '../../source/files/lines.ts';
import {linesOf, parseTextFile} from '../../source/files/textFile.ts';
import {projectWith} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';

const fileOf = (text, encoding) => parseTextFile(Buffer.from(text, encoding), 'f');
const numbered = (from, to, ending = () => '\n') =>
	Array.from({length: to - from}, (_, index) => `row ${from + index}${ending(from + index)}`).join('');

test.each([
	['CRLF', 'utf8', '', 'é\r\n\tb\r\n', 'é\n\tb\n'],
	['loose', 'utf8', '', 'é\r\n\tb\r\n', 'é \n b\n'],
	['UTF-16', 'utf16le', '\ufeff', '😀\r\n\tb\r\n', '😀\n\tb\n'],
	['unreadable bytes', 'latin1', '', '\xe9\xff\r\n\tb\r\n', '\ufffd\ufffd\n\tb\n'],
])('a match is found once wherever a block ends in it: %s', (_, encoding, bom, actual, quoted) => {
	for (let shift = -12; shift <= 2; shift++) {
		const around = middle => `${bom}${'x'.repeat(blockSize + shift)}\n${middle}end\n`;
		for (const all of [false, true]) {
			const bytes = replaceText(fileOf(around(actual), encoding), quoted, quoted.replace('b', 'c'), all);
			expect(bytes.equals(Buffer.from(around(actual.replace('b', 'c')), encoding))).toBe(true);
		}
	}
});

test('all replaces matches that touch, across blocks', () => {
	const text = 'a'.repeat(3 * blockSize + 1);
	expect(String(replaceText(fileOf(text), 'aaa', 'b\nc', true))).toBe(text.replaceAll('aaa', 'b\nc'));
});

test('the diff of files is that of their lines', () => {
	const text = fc.string({unit: fc.constantFrom('a\n', 'b\n', 'é\r\n', 'c', '\n', '\r'), maxLength: 12});
	fc.assert(
		fc.property(text, text, text, text, (start, old, fresh, end) => {
			const [before, after] = [fileOf(start + old + end), fileOf(start + fresh + end)];
			expect(diffFiles('f', before, after)).toEqual(diffDisplay('f', linesOf(before), linesOf(after)));
		}),
		{seed: 4, numRuns: 3000},
	);
});

test.each([
	[
		'deleted',
		[0, 150_000],
		[
			[0, 10],
			[70_000, 149_990],
		],
		'+0 -70000',
	],
	['inserted', [70_000, 150_000], [[0, 149_990]], '+70000 -10'],
])('write_file keeps the ends of unchanged lines past a long %s stretch', async (_, old, kept, counts) => {
	const mixed = row => (row >= 70_000 && row % 7 === 3 ? '\r\n' : '\n');
	const {use, read} = projectWith({f: numbered(...old, mixed)});
	const {text} = await use('write_file', {file: 'f', content: kept.map(range => numbered(...range)).join('')});
	expect(text).toContain(counts);
	expect(read('f') === kept.map(range => numbered(...range, mixed)).join('')).toBe(true);
});

test('a miss in a large file names the nearest lines', async () => {
	const {use} = projectWith({f: numbered(1, 200_000)});
	const {text} = await use('edit_file', {file: 'f', old_text: 'row 123456;', new_text: ''});
	expect(text).toContain('lines 123455-123457:\nrow 123455\nrow 123456\n');
});

test('a change far along a very long line is counted', async () => {
	const {use} = projectWith({f: `a\n${'x'.repeat(2 ** 21)}old\nb\n`});
	const {display} = await use('edit_file', {file: 'f', old_text: 'old', new_text: 'new'});
	const shown = `${'x'.repeat(2000)}…`;
	expect(display).toMatchObject({added: 1, removed: 1, hunks: [{lines: [' a', `-${shown}`, `+${shown}`, ' b']}]});
});

test('a change that would make a huge file is refused', async () => {
	const {use} = projectWith({f: 'a'.repeat(200)});
	const {text} = await use('edit_file', {file: 'f', old_text: 'a', new_text: 'b'.repeat(2 ** 20), all: true});
	expect(text).toContain('past 128 MB');
});

test.each([
	['an edit', call('edit_file', {file: 'f', old_text: 'HEAD', new_text: 'DONE'}), 'DONE\r\n'],
	['a loose edit', call('edit_file', {file: 'f', old_text: ' HEAD ', new_text: ' DONE'}), 'DONE\r\n'],
	['an edit at both ends', call('edit_file', {file: 'f', old_text: 'EA', new_text: 'AR', all: true}), 'HARD\r\n'],
	['a replacement', call('write_file', {file: 'f', content: 'DONE\n'}), 'DONE\r\n'],
])('%s of three million lines fits a 48 MB heap', async (_, change, start) => {
	const {run, read} = await setUp([change, 'Done.'], {f: `HEAD\r\n${'1\r\n'.repeat(3_000_000)}REAR\r\n`});
	const {code} = await run(['-p', 'go'], {env: {NODE_OPTIONS: '--max-old-space-size=48'}});
	expect([code, read('f').slice(0, start.length)]).toEqual([0, start]);
});
