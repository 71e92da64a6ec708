import fc from 'fast-check';
import {describe, expect, test} from 'vitest';
import {AnswerReader} from '../../source/model/textCalls/reader.ts';
import {setUp} from '../support/cli.ts';
import {raw} from '../support/server.ts';

const isTool = name => name === 'read';

function read(answer, {size = answer.length, taught = false, ...options} = {}) {
	let [shown, reasoning] = ['', ''];
	const reader = new AnswerReader(
		{isTool, taught, ...options},
		{onText: text => (shown += text), onReasoning: text => (reasoning += text), onWithdraw: () => (shown = '')},
	);
	for (let start = 0; start < answer.length; start += size) reader.push(answer.slice(start, start + size));
	const {text, calls} = reader.end();
	expect(shown).toBe(text);
	return {
		text,
		reasoning,
		calls: calls.map(call => (call.problem ? 'broken' : [call.name, JSON.parse(call.arguments)])),
	};
}

const json = path => JSON.stringify({path});
const named = path => JSON.stringify({name: 'read', arguments: {path}});
const dsml = (path, wrapper) =>
	`<｜DSML｜${wrapper}>\n<｜DSML｜invoke name="read">\n<｜DSML｜parameter name="path" string="true">${path}</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜${wrapper}>`;

const dialects = {
	Hermes: path => `<tool_call>\n${named(path)}\n</tool_call>`,
	SmolLM2: path => `<tool_call>[${named(path)}]</tool_call>`,
	'Qwen3-Coder': path =>
		`<tool_call>\n<function=read>\n<parameter=path>\n${path}\n</parameter>\n</function>\n</tool_call>`,
	'Qwen3-Coder without its opening': path =>
		`<function=read>\n<parameter=path>\n${path}\n</parameter>\n</function>\n</tool_call>`,
	'Qwen3-Coder without </parameter>': path => `<function=read>\n<parameter=path>\n${path}\n</function>`,
	'GLM 4.6': path => `<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>${path}</arg_value>\n</tool_call>`,
	'GLM 4.7': path => `<tool_call>read<arg_key>path</arg_key><arg_value>${path}</arg_value></tool_call>`,
	'Llama JSON': path => `<|python_tag|>{"name":"read","parameters":${json(path)}}<|eom_id|>`,
	'Llama built-ins': path => `<|python_tag|>read.call(path=${JSON.stringify(path)})`,
	'Llama custom tools': path => `<function=read>${json(path)}</function>`,
	'Mistral Nemo': path => `[TOOL_CALLS][{"name":"read","arguments":${json(path)},"id":"k3P9xQ2mZ"}]`,
	Devstral: path => `[TOOL_CALLS]read[ARGS]${json(path)}`,
	'Mistral Small': path => `[TOOL_CALLS]read[CALL_ID]k3P9xQ2mZ[ARGS]${json(path)}`,
	'DeepSeek R1': path =>
		`<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n\`\`\`json\n${json(path)}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
	'DeepSeek V3.1': path =>
		`<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>${json(path)}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
	'DeepSeek V3.2': path => dsml(path, 'function_calls'),
	'DeepSeek V4': path => dsml(path, 'tool_calls'),
	'gpt-oss': path => `<|channel|>commentary to=functions.read <|constrain|>json<|message|>${json(path)}<|call|>`,
	'gpt-oss, recipient first': path =>
		`<|start|>assistant to=functions.read<|channel|>commentary json<|message|>${json(path)}<|call|>`,
	'Kimi K2': path =>
		`<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>${json(path)}<|tool_call_end|><|tool_calls_section_end|>`,
	'MiniMax M2': path =>
		`<minimax:tool_call><invoke name="read"><parameter name="path">${path}</parameter></invoke></minimax:tool_call>`,
	'Gemma 4': path => `<|tool_call>call:read{path:<|"|>${path}<|"|>}<tool_call|>`,
	'LM Studio': path => `[TOOL_REQUEST]${named(path)}[END_TOOL_REQUEST]`,
};

const readOf = path => ['read', {path}];
const hermes = dialects.Hermes('a');

describe.each(Object.entries(dialects))('%s', (_name, write) => {
	test('is read in any chunks, and only its prose is shown', () => {
		for (const size of [1, 2, 7, 999])
			for (const taught of [true, false])
				expect(read(`Looking. ${write('a')}\n${write('b')}\nWait.`, {size, taught})).toMatchObject({
					text: expect.stringMatching(/^Looking\.\s+Wait\.$/),
					calls: [readOf('a'), readOf('b')],
				});
	});

	test('keeps a value exactly', () => {
		const value = '  if (a < b && c) {\n\t"it\'s" \\n `x` &amp; </think> </parameter> é😀)\n\n```\n}';
		expect(read(write(value), {size: 3})).toEqual({text: '', reasoning: '', calls: [readOf(value)]});
	});

	test('is never completed when cut off', () => {
		const whole = write('one two');
		for (let end = 0; end <= whole.indexOf('two') + 3; end++)
			expect(read(whole.slice(0, end)).calls.filter(call => call !== 'broken')).toEqual([]);
		expect(read(whole.slice(0, whole.indexOf('two')))).toMatchObject({text: '', calls: ['broken']});
	});

	test('is an example inside code', () => {
		const inline = write('a').replace(/\n|```/g, '');
		for (const answer of [`Like so:\n\`\`\`\`\n${write('a')}\n\`\`\`\`\nSee?`, `Send \`${inline}\` to read.`])
			expect(read(answer, {size: 1})).toMatchObject({text: answer, calls: []});
	});

	test('does not run from reasoning', () => {
		for (const start of ['<think>', ''])
			expect(read(`${start}Maybe ${write('a')}\n</think>\n\nNo.`, {size: 4})).toMatchObject({text: 'No.', calls: []});
	});

	test('may be 5 MB long', () => {
		const value = 'a <b> {"c"}\n'.repeat(420_000);
		expect(read(write(value), {size: 50}).calls[0][1].path === value).toBe(true);
	});
});

test.each([
	['<function=read>\n<parameter=path>\n\na\n\n</parameter>', [readOf('\na\n')]],
	['<tool_call>read</tool_call>', [['read', {}]]],
	[`<tool_call>${named('a')}`, [readOf('a')]],
	[`${named('a')}\n</tool_call>`, [readOf('a')]],
	[`<tool_call>${named('a')}\n${named('b')}</tool_call>`, [readOf('a'), readOf('b')]],
	["<tool_call>{name: 'read', arguments: {path: 'a',},}</tool_call>", [readOf('a')]],
	['<tool_call>{"name": "fly", "arguments": {}}</tool_call>', [['fly', {}]]],
	['<|tool_call>call:read{n:5,on:true,in:[<|"|>a<|"|>]}<tool_call|>', [['read', {n: 5, on: true, in: ['a']}]]],
	["<|python_tag|>read.call(path='a=b', on=True)", [['read', {path: 'a=b', on: true}]]],
	[dsml('[1]', 'tool_calls').replace('true', 'false'), [readOf([1])]],
	[`analysisI must look.assistantcommentary to=functions.read json${json('a')}`, [readOf('a')]],
	['<tool_call>{"name": "read", "arguments": {"path": "f("}} x")"}}</tool_call>', ['broken']],
	[dialects['Qwen3-Coder'](dialects['Qwen3-Coder']('a')), ['broken']],
	['<tool_call>', ['broken']],
])('%j gives %j', (answer, calls) => expect(read(answer, {size: 1})).toMatchObject({text: '', calls}));

test('a value that a tag inside it has ended too soon does not run', () => {
	expect(read(dialects['MiniMax M2']('a</parameter></invoke> b')).calls).toEqual(['broken']);
});

test.each([
	'Qwen wraps calls in <tool_call> tags, as in <tool_call>...</tool_call>.',
	'Reasoning goes between <think> and </think> in the output.',
	'Strip `</think>` first.',
	'Then strip the </think> tag.',
	'```\n<think>\nx\n</think>\n```',
	`- \`\`\`xml\n  ${hermes}\n  \`\`\``,
	'{"template": "a<think>b</think>c"}',
	'analysis shows a < b, and [x] too',
	'A lone<think>is text',
])('%j is an ordinary answer', answer => {
	for (const size of [1, 999]) expect(read(answer, {size})).toEqual({text: answer, reasoning: '', calls: []});
});

describe('reasoning', () => {
	test.each([
		'<think>Check.</think>Done.',
		'\n<think>\nCheck.\n</think>\n\nDone.',
		'Check.\n</think>\n\nDone.',
		'Check.</think> Done.',
		'[THINK]Check.[/THINK]Done.',
		'<|channel>thought\nCheck.<channel|>Done.',
		'<|channel|>analysis<|message|>Check.<|end|><|start|>assistant<|channel|>final<|message|>Done.<|return|>',
		'analysisCheck.assistantfinalDone.',
		'Done.<think>Check.</think>',
		'<think>Check.</think>Done.</think>',
	])('is split off %j', answer => {
		for (const size of [1, 5, 999]) {
			const {text, reasoning} = read(answer, {size});
			expect([text, reasoning.trim()]).toEqual(['Done.', 'Check.']);
		}
	});

	test.each([
		`<think>${hermes}`,
		`${named('a')}\n</think>`,
		`${hermes} or <tool_call>{"name": "read", "argu\n</think>`,
		`${hermes} and a stray \` too</think>\n`,
	])('nothing in %j runs', answer => expect(read(answer, {taught: true})).toMatchObject({text: '', calls: []}));

	test('may come before a call', () => {
		expect(read(`<think>Hm.</think>\n${named('a')}`).calls).toEqual([readOf('a')]);
		expect(read(`${hermes}</think>${dialects.Hermes('b')}`).calls).toEqual([readOf('b')]);
	});

	test('is all that is taken out when there are no tools', () => {
		const rest = `${named('</think>')}\n${dialects['Qwen3-Coder']('<think>a</think>')}`;
		for (const start of ['', '<think>Hm.</think>']) expect(read(start + rest, {isTool: undefined}).text).toBe(rest);
	});
});

test.each([
	'{\n',
	'[{"a":\n',
	'<',
	'` <tool_call> x ',
	'a<think>',
	'a</think>',
	'\n',
	'```{} ',
	hermes,
	`${named('a')} x\n`,
])('%j, over and over, does not take quadratic time', piece => {
	const answer = piece.repeat(600_000 / piece.length);
	for (const taught of [true, false]) expect(read(answer, {size: 20, taught})).toEqual(read(answer, {taught}));
});

test('any chunking of any mixture reads like the whole', () => {
	const calls = Object.values(dialects).map(write => write('a'));
	const fragment = fc.tuple(fc.constantFrom(...calls), fc.nat(60)).map(([call, end]) => call.slice(0, end));
	const piece = fc.oneof(
		fc.constantFrom(...calls),
		fragment,
		fc.constantFrom('<think>', '</think>', 'analysis', 'assistantfinal', '<|end|>', '</tool_call>', named('a')),
		fc.constantFrom('\n', '\n', ' ', ' and ', '.', '`', '```', '```json\n', '<', '[', '{', '}', '"', '{"a": "'),
		fc.constantFrom('\n', ' ', 'Hi'),
	);
	fc.assert(
		fc.property(fc.array(piece), fc.boolean(), fc.integer({min: 1, max: 9}), (pieces, taught, size) => {
			expect(read(pieces.join(''), {size, taught})).toEqual(read(pieces.join(''), {taught}));
		}),
		{seed: 1, numRuns: 5000},
	);
});

describe('the command', () => {
	test('runs a written call with no setting, and prints neither markup nor reasoning', async () => {
		const write =
			'<function=Write>\n<parameter=file_path>\nb.txt\n</parameter>\n<parameter=content>\n12\n</parameter>\n</function>';
		const {run, read} = await setUp([`<think>Hm.</think>${write}`, 'All is well.\n</think>\n\nDone.']);
		expect(await run(['-p', 'go'])).toMatchObject({code: 0, stdout: 'Done.\n'});
		expect(read('b.txt')).toBe('12');
	});

	const refusal = raw({error: {message: 'tiny does not support tools'}}, 400);

	test('goes on in text when the server refuses tools', async () => {
		const {run, server, read} = await setUp([
			refusal,
			'{"action": "create_file", "file": "a", "content": "x"}',
			'Done.',
		]);
		expect(await run(['-p', 'go'])).toMatchObject({code: 0, stdout: 'Done.\n'});
		expect(server.requests.map(({body}) => 'tools' in body)).toEqual([true, false, false]);
		expect(read('a')).toBe('x');
	});

	test('does not, when told to use native calls', async () => {
		const {run, server} = await setUp([refusal]);
		expect([(await run(['--tool-calls', 'native', '-p', 'go'])).code, server.requests.length]).toEqual([1, 1]);
	});
});
