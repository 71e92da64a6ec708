import fc from 'fast-check';
import {describe, expect, test} from 'vitest';
import {replaceText} from '../../source/files/edit/replaceText.ts';
import {parseTextFile} from '../../source/files/textFile.ts';
import {projectWith} from '../support/assistant.ts';

const latin1 = text => Buffer.from(text, 'latin1');

async function edit(before, oldText, newText, {file = 'f', ...more} = {}) {
	const {use, bytes} = projectWith({[file]: before});
	const {text, status} = await use('edit_file', {file, old_text: oldText, new_text: newText, ...more});
	if (status !== 'done') expect(bytes(file)).toEqual(Buffer.from(before));
	return {text, bytes: bytes(file)};
}

test.each([
	['a line into CRLF', 'a\r\nb\r\n', 'a\nb', 'a\nx\nb', 'a\r\nx\r\nb\r\n'],
	['among mixed ends', 'a\r\nb\nc\r\n', 'b', 'B\nB2', 'a\r\nB\nB2\nc\r\n'],
	['across mixed ends', 'a\r\nb\nc\r\n', 'a\nb\nc\n', 'A\nb\nC\n', 'A\r\nb\nC\r\n'],
	['replacement syntax', 'x', 'x', "$& $' $1", "$& $' $1"],
	['beside an unreadable byte', latin1('caf\xe9 = 1\n'), '1', '2', latin1('caf\xe9 = 2\n')],
	[
		'over unreadable bytes',
		latin1('\xe9t\xe8 = 1\n'),
		'\ufffdt\ufffd = 1',
		'\ufffdt\ufffd = 2',
		latin1('\xe9t\xe8 = 2\n'),
	],
	[
		'tabs quoted as spaces',
		'f {\n\tif {\n\t\ta\n\t}\n}\n',
		'  if {\n    a\n  }',
		'  if {\n    for {\n      a\n    }\n  }',
		'f {\n\tif {\n\t\tfor {\n\t\t\ta\n\t\t}\n\t}\n}\n',
	],
	[
		'deeper than quoted',
		'class A:\n    def f():\n        a\n',
		'def f():\n    a',
		'def f():\n    if b:\n        a',
		'class A:\n    def f():\n        if b:\n            a\n',
	],
	[
		'one line deeper than quoted',
		'if a:\n    if b:\n        c\n',
		'    c\n',
		'    c\n    d\n',
		'if a:\n    if b:\n        c\n        d\n',
	],
	[
		'four spaces quoted as two',
		'if a:\n    b\n',
		'if a:\n  b',
		'if a:\n  if c:\n    b\nd',
		'if a:\n    if c:\n        b\nd\n',
	],
	['a flattened quotation', 'a {\n\tb\n}\n', 'a {\nb\n}', 'a {\nc\n}', 'a {\n\tc\n}\n'],
	['trailing spaces', 'a  \r\nb \r\nc\r\n', 'a\nb\n', 'a\nB\n', 'a  \r\nB\r\nc\r\n'],
	['no final line break', 'a\n\tb', '  b\n', '  c\n', 'a\n\tc'],
	['whole lines away', 'a\n\tb\nc\n', '  b\n', '', 'a\nc\n'],
])('edits %s', async (_, before, oldText, newText, after) => {
	expect((await edit(before, oldText, newText)).bytes.toString('latin1')).toBe(Buffer.from(after).toString('latin1'));
});

test('all replaces every place', async () => {
	expect(String((await edit('a\r\nb a\n', 'a', 'x\ny', {all: true})).bytes)).toBe('x\r\ny\r\nb x\ny\n');
});

test.each([
	['twice', 'a\nb\na\n', 'a', 'at lines 1, 3'],
	['overlapping', 'aaa', 'aa', 'more than once'],
	['twice loosely', '\ta\nb\n\t\ta\n', '  a', 'at lines 1, 3'],
	[
		'nowhere',
		'x\nconst total = sum(a, b);\ny\nz\n',
		'const total = sum(a, c);',
		'lines 1-3:\nx\nconst total = sum(a, b);\ny',
	],
	['empty', 'a', '', 'old_text is empty'],
])('refuses text that is %s', async (_, before, oldText, message) => {
	expect((await edit(before, oldText, 'new')).text).toContain(message);
});

test('refuses after the user has saved', async () => {
	const {use, write} = projectWith({f: 'a b'});
	await use('read_file', {file: 'f'});
	write('f', 'a c');
	expect((await use('edit_file', {file: 'f', old_text: 'a', new_text: 'x'})).text).toContain('Read it again');
});

describe('a remark that stands in for lines', () => {
	const long = Array.from({length: 300}, (_, line) => `line ${line}\n`).join('');
	const write = async content => (await projectWith({f: long}).use('write_file', {file: 'f', content})).status;

	test.each([
		'// ... rest of the file unchanged ...',
		'# ... existing code ...',
		'<!-- remaining sections as before -->',
		'/* ... */',
		'// Rest of code',
	])('%s is refused', async remark => expect(await write(`line 0\n${remark}\n`)).toBe('failed'));

	test.each(['// Parse the rest of the arguments', '...rest,', '...'])('%s is not one', async line =>
		expect(await write(`line 0\n${line}\n`)).toBe('done'),
	);
});

describe('a new syntax error is reported', () => {
	test.each([
		['a.json', '{"a": 1}', '1', '1,', true],
		['a.json', '// note\n{"a": 1}', '1', '2', false],
		['a.js', 'f(1);\n', '1)', '1', true],
		['a.js', 'let a = 1;\n', '1', '1 2', true],
		['a.js', 'f(1);\n', 'f(1)', 'return <b>{await f()}</b>', false],
		['a.ts', 'let a: number = 1;\n', '1', '<number>b satisfies C', false],
		['a.tsx', 'const a = <b>x</b>;\n', '</b>', '</i>', true],
		['a.py', 'def f():\n    return 1\n', '():', '()', true],
		['a.py', 'def f():\n    return 1\n', '    return', 'return', true],
		[
			'a.py',
			'def f():\n    return 1\n',
			'return 1',
			'match a:\n        case [b, *_]:\n            return f"{b!r}"',
			false,
		],
		['a.js', 'already (broken\n', 'already', 'still', false],
	])('%s: %j, %j to %j', async (file, before, oldText, newText, isReported) => {
		expect(/syntax error, at line \d/.test((await edit(before, oldText, newText, {file})).text)).toBe(isReported);
	});
});

test('in any encoding, with any line ends, only the matched bytes change', () => {
	const utf16 = text => Buffer.from(text, 'utf16le');
	const encodings = [
		{bom: '', encode: Buffer.from},
		{bom: '\ufeff', encode: Buffer.from},
		{bom: '\ufeff', encode: utf16},
		{bom: '\ufeff', encode: text => utf16(text).swap16()},
		{bom: '', encode: latin1},
	];
	const words = fc.string({unit: fc.constantFrom('a', ' ', '\t', 'é', 'ÿ', '😀', '\ud800', '$&', '\\')});
	const lines = fc
		.array(fc.tuple(words, fc.constantFrom('\n', '\r\n')).map(parts => parts.join('')))
		.map(list => list.join(''));
	const added = fc.array(fc.stringMatching(/^[b-z$&' ]*$/), {minLength: 1});
	fc.assert(
		fc.property(
			fc.constantFrom(...encodings),
			lines,
			words,
			fc.constantFrom('\n', '\r\n'),
			added,
			lines,
			({bom, encode}, above, lead, ending, fresh, below) => {
				const around = middle =>
					encode(
						`${bom}${above}${lead}${middle}${ending}${below}`.replaceAll(
							encode === latin1 ? /[^\0-\xff]/gu : /(?!)/g,
							'\x93',
						),
					);
				const file = parseTextFile(around(`ONE${ending}TWO`), 'f');
				expect(replaceText(file, 'ONE\nTWO', fresh.join('\n'), false).equals(around(fresh.join(ending)))).toBe(true);
			},
		),
		{seed: 4, numRuns: 2000},
	);
});

test("however the quotation is indented, the result has the file's own indentation", () => {
	const unit = fc.constantFrom('\t', '  ', '    ');
	const depths = fc
		.array(fc.integer({min: -2, max: 1}), {minLength: 1, maxLength: 8})
		.map(steps => steps.reduce((list, step) => list.concat(Math.max(0, list.at(-1) + step)), [0, 1]));
	fc.assert(
		fc.property(unit, unit, depths, fc.nat(3), fc.nat(), fc.nat(1), (own, quoted, levels, base, pick, deeper) => {
			const old = levels.map((level, index) => [level, `line${index};`]);
			const at = pick % old.length;
			const wanted = old.toSpliced(at + 1, 0, [old[at][0] + deeper, 'added;']);
			const render = (list, step, shift) =>
				list.map(([level, text]) => `${step.repeat(level + shift)}${text}\n`).join('');
			const file = parseTextFile(Buffer.from(`top\n${render(old, own, base)}`), 'f');
			// A quotation that happens to be exact is replaced exactly as given.
			fc.pre(!file.units.includes(render(old, quoted, 0)));
			expect(String(replaceText(file, render(old, quoted, 0), render(wanted, quoted, 0), false))).toBe(
				`top\n${render(wanted, own, base)}`,
			);
		}),
		{seed: 4, numRuns: 2000},
	);
});
