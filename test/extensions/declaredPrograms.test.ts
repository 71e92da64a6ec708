import fc from 'fast-check';
import {expect, test} from 'vitest';
import {declare, example, load} from '../support/declared.ts';
import {needs} from '../support/scratch.ts';

const x = "{{ get('x') }}";
const awkward = ['"; touch made; "', "'; touch made; '", '$(touch made) `touch made`', 'a\nb\\', `* é😀 ${x}`, '"""'];

test.for([
	['an argv entry', {exec: {command: 'printf', args: ['<%s>', x]}}],
	['a bare shell word', {exec: {command: `printf '<%s>' ${x}`}}],
	['a double-quoted word', {exec: {script: `# it's ${x}\nprintf '<%s>' "${x}"`}}],
	['a single-quoted word', {exec: {script: `value='${x}'; printf '<%s>' "$value"`}}],
	['a variable', {exec: {script: 'printf "<%s>" "$X"', env: {X: x}}}],
	['input', {exec: {command: 'cat', stdin: `<${x}>`}}],
	['a Python literal', {python: {script: `# ${x}\nprint("<" + "${x}" + ">")`}}],
	['a long Python literal', {python: {script: `print("<" + '''${x}''' + ">")`}}],
])('an argument stays data as %s', async ([, run], context) => {
	if (run.python) needs(context, 'python3');
	const {use, exists} = await load(declare(run));
	for (const text of [...awkward, ...fc.sample(fc.string(), {seed: 1, numRuns: 5})])
		expect((await use('it', {x: text})).text).toBe(`<${text}>`);
	expect(exists('made')).toBe(false);
});

test.for([
	{exec: {command: x, args: []}},
	{exec: {command: 'sh', args: ['-c', `echo ${x}`]}},
	{exec: {command: 'env', args: ['A=1', 'node', '-e', x]}},
	{exec: {command: 'sh', stdin: x}},
	{exec: {command: 'true', env: {NODE_OPTIONS: x}}},
	{exec: {command: `true; ${x}`}},
	{exec: {command: `if true; then eval ${x}; fi`}},
	{exec: {command: `bash -c "${x}"`}},
	{exec: {command: `echo "hello ${x}"`}},
	{exec: {command: `echo $((${x} + 1))`}},
	{exec: {script: `cat <<END\n${x}\nEND`}},
	{python: {script: `print("hello ${x}")`}},
	{python: {script: `print(f"${x}")`}},
	{python: {script: `print("a" "${x}")`}},
	{python: {script: `print("{{ get('x') | upper }}")`}},
])('%j is an error at load', async run => {
	const {registry, warnings} = await load(declare(run));
	expect(registry.has('it')).toBe(false);
	expect(warnings).toMatch(/resources\/it.yaml:\d+: .*(placeholder|argument)/);
});

test('an error in a script names the line in the file', async () => {
	const {warnings} = await load(declare({python: {script: `a = 1\nb = 2\nprint("hello ${x}")\n`}}));
	expect(warnings).toContain('it.yaml:8:');
});

test('an argument cannot become an option, unless options have ended', async () => {
	const {use} = await load({
		...declare({exec: {command: 'ls', args: [x]}}),
		...declare({exec: {command: `ls ${x}`}}, undefined, 'shell'),
		...declare({exec: {command: 'ls', args: ['--', x]}}, undefined, 'ended'),
		'-a': '',
	});
	for (const name of ['it', 'shell']) expect((await use(name, {x: '-a'})).text).toContain('as an option');
	expect((await use('ended', {x: '-a'})).text).toBe('-a');
});

test('failures, time-outs and long output are results', async () => {
	const {use} = await load({
		...declare({exec: {command: 'echo oh >&2; exit 3'}}, {}, 'fails'),
		...declare({exec: {command: 'sleep 60', timeout: 0.1}}, {}, 'slow'),
		...declare({exec: {command: 'seq 200000'}}, {}, 'long'),
	});
	expect(await use('fails', {})).toMatchObject({status: 'failed', text: 'oh\nExit code 3.'});
	expect((await use('slow', {})).text).toContain('Timed out');
	expect((await use('long', {})).text).toMatch(/^1\n[\s\S]{0,30000}200000\n\[Output was cut/);
});

test('Python gets typed values and its helpers, but no module from the working folder', async context => {
	needs(context, 'python3');
	const script = `import json, helper\nprint(helper.total(${x}), {{ get('y') }})`;
	const {use, exists} = await load({
		...declare({python: {script}}, {x: {type: 'array'}, y: {type: 'string'}}),
		'.inkling/resources/helper.py': 'total = sum',
		'json.py': 'raise SystemExit("shadowed")',
	});
	expect((await use('it', {x: [1, 2]})).text).toBe('3 None');
	expect(exists('.inkling/resources/__pycache__')).toBe(false);
});

test('a workflow file works: tools under run.chat, other keys, and values from memory', async context => {
	needs(context, 'python3');
	const {use, warnings} = await load({
		'.inkling/tools/chat.yaml': `apiVersion: v2
kind: Resource
run:
  chat:
    model: small
    prompt: "{{ get('q') }}"
    tools:
      - name: calculate
        script: "calcTool"  # the resource
        parameters:
          expression: {type: "string", required: true}
`,
		'.inkling/resources/calc-tool.yaml': `metadata:
  actionId: calcTool
run:
  python:
    script: |
      import json, math
      expression = "{{ get('expression', 'memory') }}"
      print(json.dumps({"result": eval(expression, {"__builtins__": {}, **vars(math)}, {})}))
`,
	});
	expect(warnings).toBe('');
	expect((await use('calculate', {expression: 'sqrt(16) + sin(pi/2)'})).text).toBe('{"result": 5.0}');
});

test('the calculator example does arithmetic and nothing else', async context => {
	needs(context, 'python3');
	const {use} = await load(example('calculator'));
	const calculate = async expression => (await use('calculate', {expression})).text;
	expect(await calculate('-sqrt(16) + 2 ** 3 * cos(0)')).toBe('{"result": 4.0}');
	expect(await calculate('().__class__')).toContain('only arithmetic');
	expect(await calculate('9 ** 9 ** 9')).toContain('range error');
});

test('a program can open its streams by name', async () => {
	const script = 'cat /dev/stdin > /dev/stdout; echo two > /dev/stderr; echo three';
	const {use} = await load(declare({exec: {script, stdin: x}}));
	expect((await use('it', {x: 'one\n'})).text).toBe('one\ntwo\nthree');
});
