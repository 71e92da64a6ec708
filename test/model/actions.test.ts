import fc from 'fast-check';
import {describe, expect, test} from 'vitest';
import {parseModelJson} from '../../source/base/json.ts';
import {AnswerReader, readAnswer} from '../../source/model/textCalls/reader.ts';

const isTool = name => ['read_file', 'create_file'].includes(name);
const plain = ({text, calls}) => ({
	text,
	calls: calls.map(call => (call.problem ? 'broken' : [call.name, JSON.parse(call.arguments)])),
});
const read = (answer, taught) => plain(readAnswer(answer, {isTool, taught}));

const action = '{"action": "read_file", "file": "a"}';
const readA = ['read_file', {file: 'a'}];
const fenced = json => `\`\`\`json\n${json}\n\`\`\``;

describe.each([true, false])('whether or not actions were taught (%s)', taught => {
	test.each([
		action,
		`\n${action}\n`,
		fenced(action),
		`\`\`\`\r\n${action}\r\n\`\`\`\r\n`,
		`[${action}]`,
		`\`\`\`json\n${action}`,
	])('%j is a call', answer => expect(read(answer, taught)).toEqual({text: '', calls: [readA]}));

	test.each([
		`[${action}, ${action}]`,
		`${action}\n${action}`,
		fenced(`${action}\n${action}`),
		`${fenced(action)}\n\n${fenced(action)}`,
	])('%j is two calls', answer => expect(read(answer, taught).calls).toEqual([readA, readA]));

	test.each([
		'{"action": "buy"}',
		fenced('{"a": 1}'),
		`Send ${action} to read.`,
		`\`\`\`js\n${action}\n\`\`\``,
		'[1] is a note',
		'{"name": "read_file", "version": 1}',
	])('%j is an ordinary answer', answer => expect(read(answer, taught)).toEqual({text: answer, calls: []}));

	test.each(['', '```\nx\n```', '`a` } "b" \\'])('content %j is kept as given', content => {
		const answer = fenced(JSON.stringify({action: 'create_file', file: 'a', content}, null, 2));
		expect(read(answer, taught).calls).toEqual([['create_file', {file: 'a', content}]]);
	});

	test.each([
		'{"action": "create_file", "file": "a", "content": "x',
		'{"action": "create_file", "file": "a", "content": "say "hi" now"}',
		'{"action": "create_file", "file": "a", "content": "f("} x")"}',
	])('%j is a broken call', answer => expect(read(answer, taught)).toEqual({text: '', calls: ['broken']}));
});

test.each([`For example:\n${fenced(action)}`, `${fenced(action)}\nis an example.`])(
	'%j runs only for a taught model',
	answer => {
		expect(read(answer, false)).toEqual({text: answer, calls: []});
		expect(read(answer, true)).toEqual({text: expect.not.stringContaining('action'), calls: [readA]});
	},
);

test.each([
	[`Sure: ${fenced(action)}`, 'Sure:', [readA]],
	[`One: ${fenced(action)}\nTwo: ${fenced(action)}`, 'One:\nTwo:', [readA, readA]],
	[`${fenced(action)} Done.`, 'Done.', [readA]],
])('%j is prose and calls for a taught model', (answer, text, calls) => {
	expect(read(answer, true)).toEqual({text, calls});
	expect(read(answer, false)).toEqual({text: answer, calls: []});
});

test.each(['{"action": "create_file", "file": "a", "content": "end = "}\nmore\n"}', `[${action}, {"file": "b"}]`])(
	'no part of %j runs',
	answer => expect(read(answer, true).calls).toEqual(['broken']),
);

test('an unknown action is a call, but data about a file is not', () => {
	expect(read('{"action": "rename", "file": "a"}', true).calls).toEqual([['rename', {file: 'a'}]]);
	for (const answer of ['{"function": "main", "file": "a.c"}', '{"tool": "eslint", "path": "src"}'])
		expect(read(answer, true)).toEqual({text: answer, calls: []});
});

test('a model stuck on one action does not overflow the stack', () => {
	expect(read(action.repeat(10_000), true).calls).toHaveLength(10_000);
});

test('any chunking reads like the whole', () => {
	const piece = fc.constantFrom(
		action,
		'\n',
		'\n',
		'```',
		'```json\n',
		'Hi',
		' ',
		'{',
		'}',
		'[',
		']',
		'"',
		',',
		'{"a": 1}',
		'~~~',
	);
	fc.assert(
		fc.property(fc.array(piece), fc.boolean(), fc.integer({min: 1, max: 9}), (pieces, taught, size) => {
			const answer = pieces.join('');
			let shown = '';
			const reader = new AnswerReader({isTool, taught}, {onText: text => (shown += text)});
			for (let start = 0; start < answer.length; start += size) reader.push(answer.slice(start, start + size));
			expect(plain(reader.end())).toEqual(read(answer, taught));
			expect(shown).toBe(read(answer, taught).text);
		}),
		{seed: 1, numRuns: 5000},
	);
});

describe('sloppy JSON', () => {
	test.each([
		[`{file: 'it\\'s', all: True,}`, {file: "it's", all: true}],
		['{"content": "a\n\tb // c"} ', {content: 'a\n\tb // c'}],
		['{"pattern": "\\d+\\n", // note\n}', {pattern: '\\d+\n'}],
	])('%j is repaired', (text, value) => expect(parseModelJson(text)).toEqual(value));

	test.each(['{"a": "b"', '{"a": "b', '{"a": }', '{"a": "x" + "y"}', '{"a": "b" "c"}', '{"a": 1}{"a": 2}'])(
		'%j is not',
		text => expect(() => parseModelJson(text)).toThrow(),
	);
});
