import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {assistantIn} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {declare, example, load, loadIn} from '../support/declared.ts';
import {needs, scratch} from '../support/scratch.ts';
import {call} from '../support/server.ts';

const x = "{{ get('x') }}";
const echo = {exec: {command: 'echo', args: [x]}};

test('all five parameter types reach the model and are checked', async () => {
	const types = ['string', 'number', 'boolean', 'object', 'array'];
	const parameters = Object.fromEntries(types.map(type => [type, {type, required: true}]));
	const {use, registry} = await load(
		declare({exec: {command: 'echo', args: types.map(type => `{{ get('${type}') }}`)}}, parameters),
	);
	expect(registry.definition('it').parameters.required).toEqual(types);
	const args = {string: 'a', number: 1.5, boolean: false, object: {k: 1}, array: ['p', 2]};
	expect((await use('it', args)).text).toBe('a 1.5 false {"k":1} p 2');
	expect((await use('it', {...args, number: 'many'})).text).toMatch(/Invalid arguments for it: number/);
});

test.for([
	['a BOM', text => `\ufeff${text}`, 'yaml'],
	['CRLF', text => text.replaceAll('\n', '\r\n'), 'yml'],
	['document marks', text => `\n---\n${text}\n---\n`, 'YAML'],
])('a file with %s reads the same', async ([, save, extension]) => {
	const files = Object.entries(declare({exec: {script: `echo one\necho ${x}\n`}}));
	const {use, warnings} = await load(
		Object.fromEntries(files.map(([file, text]) => [file.replace('yaml', extension), save(text)])),
	);
	expect([warnings, (await use('it', {x: 'two'})).text]).toEqual(['', 'one\ntwo']);
});

test.for([
	['tools:\n  - name: a\n   script: b\n', /bad.yaml:3: /],
	['tools:\n  - name: a\n', /bad.yaml:2: Missing required field: script/],
	['tools:\n  - name: a\n    script: nowhere\n', /bad.yaml:3: no resource has the actionId 'nowhere'/],
	[
		'tools:\n  - name: a\n    script: it\n    parameters:\n      x:\n        type: text\n',
		/bad.yaml:6: parameters.x.type/,
	],
	[
		'tools:\n  - script: it\n    name: read_file\n    parameters: {x: {type: string}}\n',
		/bad.yaml:3: .*already registered/,
	],
	['tools:\n  - name: a\n    script: it\n', /resources\/it.yaml:7: the tool has no parameter 'x'/],
	['tools:\n  name: a\n', /bad.yaml:2: tools must be a list/],
	['tool:\n  - name: a\n', /bad.yaml:1: expected a tools list/],
	[`a: 1\nb: ${x}\n`, /bad.yaml:2: put quotes/],
	[Buffer.from('tools: []', 'utf16le'), /bad.yaml: it is not UTF-8/],
	['#'.repeat(2 ** 20 + 1), /bad.yaml: it is over the limit/],
])('bad definition %# names its file, line and cause, and the others load', async ([text, expected]) => {
	const {warnings, registry} = await load({...declare(echo), '.inkling/tools/bad.yaml': text});
	expect(warnings).toMatch(expected);
	expect(registry.has('it')).toBe(true);
});

test("the user's tools need no trust, and the project's do", async () => {
	const folder = scratch(declare(echo));
	for (const [file, text] of Object.entries(declare(echo, undefined, 'mine')))
		folder.write(file.replace('.inkling', `${folder.home}/.config/inkling`), text);
	const {registry, warnings} = await loadIn(folder, {trust: false});
	expect([registry.has('mine'), registry.has('it')]).toEqual([true, false]);
	expect(warnings).toMatch(/tool it \(exec\).*--trust/);
});

test.for(['.inkling/tools/it.yaml', '.inkling/tools', '.inkling'])('%s may not be a link out', async link => {
	const folder = scratch(declare(echo));
	fs.moveSync(folder.at(link), `${folder.root}/outside`);
	fs.symlinkSync(`${folder.root}/outside`, folder.at(link));
	const {registry, warnings} = await loadIn(folder);
	expect(registry.has('it')).toBe(false);
	expect(warnings).toContain('leads out of the project');
});

test("a project's tool gets no provider key, by name, as a copy or by inheritance", async () => {
	const {run, server} = await setUp([call('it', {}), 'ok'], {
		...declare({exec: {command: 'env', env: {MINE: "{{ env('WEATHER_API_KEY') }}"}}}),
		...declare({http: {url: "http://127.0.0.1/{{ env('OPENAI_API_KEY') }}"}}, {}, 'named'),
		...declare({exec: {command: "echo {{ env('COPY') }}"}}, {}, 'copied'),
	});
	const env = {COPY: 'Bearer dummy-key', NEWCOMER_API_KEY: 'dummy-other', WEATHER_API_KEY: 'sunny'};
	const {stderr} = await run(['--trust', '--allow', 'it', 'go'], {env});
	expect(stderr).toMatch(/may not read COPY[\s\S]*may not read OPENAI_API_KEY/);
	expect(server.lastMessage()).toContain('MINE=sunny');
	expect(server.lastMessage()).not.toContain('dummy-');
});

test('secrets in an environment that a program hands over are withheld too', async () => {
	const {use} = await load(declare({exec: {script: 'echo "<$SHOP_TOKEN>"'}}), {env: {SHOP_TOKEN: 'abc'}});
	expect((await use('it', {})).text).toBe('<>');
});

test('in a pipe a tool needs --trust and permission, and then calls chain', async context => {
	needs(context, 'python3');
	const first = call('calculate', {expression: '6 * 7'});
	const next = (_, body) => call('calculate', {expression: `${JSON.parse(body.messages.at(-1).content).result} + 1`});
	const {run, server} = await setUp(['no tools', first, 'refused', first, next, 'done'], example('calculator'));
	expect((await run(['go'])).stderr).toContain('--trust');
	expect(JSON.stringify(server.requests[0].body)).not.toContain('calculate');
	expect((await run(['--trust', 'go'])).code).toBe(3);
	expect(await run(['--trust', '--allow', 'calculate', 'go'])).toMatchObject({code: 0, stdout: 'done\n'});
	expect(server.lastMessage()).toBe('{"result": 43}');
});

test('trust is asked once, and again when a file in the folders, or a script that a tool names, changes', async () => {
	const folder = scratch({
		...declare(echo),
		...declare({exec: {command: 'sh', args: ['my job.sh', 'data.txt']}}, {}, 'job'),
		'my job.sh': 'true',
		'.inkling/resources/lib/helper.py': 'a = 1',
	});
	const questions = async () => {
		const {assistant} = assistantIn(folder);
		const asked = [];
		const {approvals} = assistant.permissions;
		approvals.attach();
		assistant.events.subscribe(({type, request}) => {
			if (type !== 'approval') return;
			asked.push(request);
			approvals.answer(request.callId, {choice: 'once'});
		});
		await assistant.ready();
		expect(assistant.registry.has('it')).toBe(true);
		return asked;
	};
	expect((await questions())[0].preview.text).toMatch(/tool it \(exec\)\n {2}command: echo/);
	expect(await questions()).toEqual([]);
	folder.write('.inkling/resources/lib/helper.py', 'a = 2');
	expect((await questions())[0].reason).toContain('has changed');
	folder.write('data.txt', 'new');
	expect(await questions()).toEqual([]);
	folder.write('my job.sh', 'false');
	expect(await questions()).toHaveLength(1);
});

test('the first tool and the module in the reference work as printed', async () => {
	const page = fs.readFileSync(new URL('../../docs/declared-tools.md', import.meta.url), 'utf8');
	const block = language => page.split(`\`\`\`${language}\n`)[1].split('```')[0];
	const {use} = await load({'.inkling/tools/a.yaml': block('yaml'), '.inkling/tools/a.mjs': block('js'), f: 'a\nb\n'});
	expect((await use('count_lines', {file: 'f'})).text).toMatch(/2 f$/);
	expect((await use('today', {})).text).toMatch(/^\d{4}-/);
});

test.each([
	[{http: {url: "https://me:secret@API.example.test:8443/{{ get('x') }}"}}, 'api.example.test'],
	[{http: {url: "{{ env('BASE') }}/a", method: 'POST'}}, 'base.example.test'],
	[{http: {url: "{{ env('UNSET') }}/a"}}, undefined],
	[{sql: {connection: 'postgres://me:secret@DB.example.test:5433/shop', query: 'SELECT 1'}}, 'db.example.test'],
	[{sql: {connection: 'postgres://me@a.example.test/shop?host=b.example.test', query: 'SELECT 1'}}, 'b.example.test'],
	[{sql: {connection: 'postgres://me@/shop?host=/run/postgresql', query: 'DELETE FROM t'}}, 'localhost'],
	[{sql: {connection: 'shop.db', query: 'SELECT 1'}}, undefined],
])('%j declares the host %s', async (run, host) => {
	const {registry} = await load(declare(run), {env: {BASE: 'http://me:secret@base.example.test'}});
	const tool = registry.definitions().find(({name}) => name === 'it');
	const rest = tool.readOnly ? [] : [{kind: 'opaque'}];
	expect(tool.effects?.({x: 'a'})).toEqual(host && [{kind: 'network', host}, ...rest]);
});

test.each(['plan', 'ask', 'edit', 'auto'])('in %s mode, only a read-only network tool runs unasked', async mode => {
	const folder = scratch({});
	// A socket that nobody listens on, so a call that is permitted fails.
	const connection = `postgres://me@/shop?host=${folder.project}`;
	const files = {
		...declare({sql: {connection, query: 'SELECT 1'}}, {}, 'reads'),
		...declare({sql: {connection, query: 'DELETE FROM t'}}, {}, 'writes'),
	};
	const {use} = await load(files, {mode});
	expect((await use('reads', {})).text).toContain('ENOENT');
	expect((await use('writes', {})).status).toBe('refused');
});
