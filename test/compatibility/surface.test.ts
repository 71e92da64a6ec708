// The names that the docs promise, checked against the build alone. Additions pass; removals and renames fail.
import {execFile} from 'node:child_process';
import path from 'node:path';
import {promisify} from 'node:util';
import fs from 'fs-extra';
import {describe, expect, onTestFinished, test} from 'vitest';
import * as hooks from '../../dist/library/hooks.js';
import * as inkling from '../../dist/library/index.js';
import * as tools from '../../dist/library/tools.js';
import {setUp} from '../support/cli.ts';
import {scratch} from '../support/scratch.ts';
import {call, calls, chunk, done, raw} from '../support/server.ts';

const words = text => text.split(/\s+/).filter(Boolean);
const streamed = body => raw(body, 200, {'content-type': 'text/event-stream'});
const create = call('create_file', {file: 'new.txt', content: 'new\n'});
const remove = call('delete_file', {file: 'a.txt'});
const list = call('search', {});

function expectFunctions(owner, names) {
	expect(words(names).filter(name => typeof owner[name] !== 'function')).toEqual([]);
}

function expectFields(value, paths) {
	for (const field of words(paths)) expect(value).toHaveProperty(field);
}

describe('the library', () => {
	test('its entry points and their exports', () => {
		expect(fs.readJsonSync('package.json')).toMatchObject({
			bin: {inkling: 'dist/cli.cjs'},
			exports: {
				'.': {default: './dist/library/index.js'},
				'./hooks': {default: './dist/library/hooks.js'},
				'./tools': {default: './dist/library/tools.js'},
			},
		});
		expectFunctions(inkling, 'createAssistant runTurn Chat createNamedTool createToolExecutor toolOutput');
		expectFunctions(inkling, 'Tool BaseTool ToolPackage ToolRegistry');
		expectFunctions(hooks, 'useChat useToolExecutor useApproval useEvents');
		expectFunctions(tools, 'FileTools CommandTools');
		expect(tools).toMatchObject({
			readFile: {name: 'read_file'},
			search: {name: 'search'},
			createFile: {name: 'create_file'},
			editFile: {name: 'edit_file'},
			writeFile: {name: 'write_file'},
			deleteFile: {name: 'delete_file'},
			runCommand: {name: 'run_command'},
			checkCommand: {name: 'check_command'},
		});
	});

	test('the methods of the assistant, chat, executor and registry', () => {
		const {project, env} = scratch();
		const assistant = inkling.createAssistant({project, env});
		onTestFinished(() => assistant.close());
		expectFunctions(assistant, 'close');
		expectFunctions(assistant.events, 'subscribe');
		expectFunctions(assistant.chat, 'send reply interrupt');
		expectFunctions(assistant.executor, 'run');
		expectFunctions(
			inkling.createToolExecutor(),
			'registerTool registerTools clearTools getRegisteredTools hasTool hasT executeToolCall executeToolCalls run',
		);
		for (const registry of [assistant.registry, new inkling.ToolRegistry()]) {
			expectFunctions(
				registry,
				`add register registerMultiple unregister clear get has list getMetadata getAllMetadata getStats execute
				validateParameters search hasCapability createScoped on tutorials rebuildTutorials`,
			);
		}
	});

	// A pipe asks nothing, rewinds nothing, and downloads only a local model, so the types stand in for those events.
	test('its types, with the events that a scripted pipe cannot show', async () => {
		const {project, env, at} = scratch({
			'package.json': '{"type": "module"}',
			'tsconfig.json':
				'{"compilerOptions": {"strict": true, "noEmit": true, "module": "nodenext", "skipLibCheck": true}}',
			'use.ts': `import type {ChatEvent, ITool, ToolDefinition} from 'inkling';
				type Named<Type extends ChatEvent['type']> = Extract<ChatEvent, {type: Type}>;
				export type Promised = [
					ITool['execute'],
					ToolDefinition['name'],
					Named<'approval'>['request'],
					Named<'approval_end'>['callId'],
					Named<'rewound'>['turnId'],
					Named<'progress'>['label' | 'done' | 'total'],
				];
				// @ts-expect-error Declarations that do not resolve would accept anything.
				export type Unknown = Named<'no_such_event'>;`,
		});
		fs.ensureSymlinkSync(process.cwd(), at('node_modules/inkling'));
		const compiler = path.resolve('node_modules/typescript/bin/tsc');
		await promisify(execFile)(process.execPath, [compiler], {cwd: project, env}).catch(error =>
			expect.fail(error.stdout + error.stderr),
		);
	});
});

test('the built-in tools and their arguments', async () => {
	const skill = '---\nname: greet\ndescription: Greet someone\n---\nSay hello.\n';
	const {run, server, home, write} = await setUp([call('run_command', {command: 'true', background: true}), 'Done.']);
	write(`${home}/.claude/skills/greet/SKILL.md`, skill);
	await run(['--mode', 'full', '-p', 'hi']);
	const offered = Object.fromEntries(
		server.requests.at(-1).body.tools.map(({function: tool}) => [tool.name, Object.keys(tool.parameters.properties)]),
	);
	const having = names => expect.arrayContaining(words(names));
	expect(offered).toMatchObject({
		read_file: having('file offset limit'),
		search: having('pattern glob path'),
		create_file: having('file content'),
		edit_file: having('file old_text new_text all'),
		write_file: having('file content'),
		delete_file: having('file'),
		run_command: having('command timeout background unsandboxed'),
		check_command: having('id stop'),
		subagent: having('question'),
		skill: having('name'),
	});
});

describe('flags', () => {
	test.each([
		['-h', /Usage/],
		['--help', /Usage/],
		['-v', /^\d+\.\d+\.\d+/],
		['--version', /^\d+\.\d+\.\d+/],
	])('%s', async (flag, printed) => {
		const {run} = await setUp();
		expect(await run([flag])).toMatchObject({code: 0, stdout: expect.stringMatching(printed)});
	});

	test.each(['-m', '--model'])('%s, with --base-url', async flag => {
		const {run, server} = await setUp();
		const other = await setUp(['Hello.']);
		expect((await run([flag, 'chosen', '--base-url', other.server.url, '-p', 'hi'])).code).toBe(0);
		expect([server.requests, other.server.requests]).toMatchObject([[], [{body: {model: 'chosen'}}]]);
	});

	test.each([
		['--mode ask', 3, create],
		['--mode edit', 0, create],
		['--mode auto', 0, remove],
		['--mode full', 0, remove],
		['--allow delete_file', 0, remove],
		['--deny Edit(new.txt)', 3, create],
		['--check true', 0, create],
		['--check false', 1, create],
		['--max-steps 1', 4, list],
		['--trust', 0, remove],
		['--mode plan', 0, list],
		['--tool-calls auto', 0, list],
		['--tool-calls native', 0, list],
		['--output-format text', 0, list],
		['--no-such-flag', 2, list],
	])('%s exits with %i', async (flags, code, reply) => {
		const files = {'a.txt': 'a', '.inkling/settings.json': '{"mode": "full"}'};
		const {run} = await setUp([reply, ...Array(5).fill('Done.')], files);
		expect(await run(['-p', 'hi', ...words(flags)])).toMatchObject({code});
	});

	test('--tool-calls text and --context-window', async () => {
		const {run, server} = await setUp(['One.', 'Two.']);
		await run(['--tool-calls', 'text', '-p', 'hi']);
		await run(['--context-window', '8192', '-p', 'hi']);
		const [text, small] = server.requests.map(({body}) => body.tools?.map(tool => tool.function.name));
		expect(text).toBeUndefined();
		expect(small).toContain('read_file');
		expect(small).not.toContain('subagent');
	});

	test.each(['-c', '--continue', '-r ID', '--resume ID'])('%s', async flags => {
		const {run, server} = await setUp(['One.', 'Two.']);
		const id = JSON.parse((await run(['--output-format', 'json', '-p', 'first'])).stdout).session_id;
		expect((await run(['-p', 'second', ...words(flags.replace('ID', id))])).code).toBe(0);
		expect(server.requests[1].body.messages).toContainEqual(expect.objectContaining({content: 'One.'}));
	});
});

// An unknown subcommand is taken as a prompt, so each is known by what it does.
describe('subcommands', () => {
	test('undo, --force and redo', async () => {
		const {run, write, read, exists} = await setUp([create, 'Done.']);
		await run(['-p', 'hi']);
		write('new.txt', 'mine\n');
		expect((await run(['undo'])).code).toBe(1);
		expect([(await run(['undo', '--force'])).code, exists('new.txt')]).toEqual([0, false]);
		expect([(await run(['redo'])).code, read('new.txt')]).toEqual([0, 'mine\n']);
	});

	test('doctor', async () => {
		const {run} = await setUp(['Hello.']);
		expect((await run(['doctor'])).stdout).toMatch(/^✓ /m);
	});

	test('acp', async () => {
		const {child, output} = (await setUp()).run(['acp'], {input: null});
		child.stdin.write('{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}\n');
		await expect.poll(() => output.stdout).toContain('"protocolVersion":1');
	});

	test('serve and --port', async () => {
		const {output} = (await setUp(['Hello.'])).run(['serve', '--port', '0'], {env: {INKLING_SERVE_TOKEN: 'dummy'}});
		await expect.poll(() => output.stdout).toContain('Token: ');
		const [address] = /http:\/\/127\.0\.0\.1:\d+/.exec(output.stdout);
		const headers = {authorization: 'Bearer dummy'};
		const reply = await fetch(`${address}/api/v1/tools?q=hi`, {method: 'POST', headers});
		expect(await reply.json()).toMatchObject({
			success: true,
			data: {query: 'hi', llm_response: {message: {content: 'Hello.'}}, tools_available: true},
		});
	});
});

test('every settings key is accepted, and an unknown one is not', async () => {
	const {run, server, userSettings} = await setUp(['Hello.']);
	const settings = {
		version: 1,
		model: 'scripted',
		baseUrl: server.url,
		apiKey: 'dummy-key',
		wire: 'chat',
		keys: {groq: 'dummy-key'},
		providers: {llamacpp: {baseUrl: server.url, wire: 'messages'}, ollama: {baseUrl: server.url, wire: 'responses'}},
		prices: {scripted: {input: 2, output: 8, cached: 0.2, cacheWrite: 2.5}},
		mode: 'auto',
		permissions: {allow: ['Bash(npm test *)'], ask: ['Edit(src/**)'], deny: ['Read(secrets/**)']},
		toolCalls: 'native',
		contextWindow: 32_000,
		maxSteps: 5,
		check: 'true',
		hooks: {PostToolUse: [{matcher: 'Edit|Write', hooks: [{type: 'command', command: 'true'}]}]},
		mcpServers: {},
	};
	userSettings(settings);
	expect(await run(['-p', 'hi'])).toEqual({code: 0, stdout: 'Hello.\n', stderr: ''});
	userSettings({...settings, noSuchKey: true});
	expect((await run(['-p', 'hi'])).code).toBe(2);
});

describe('output for scripts', () => {
	test('the events of stream-json', async () => {
		const replies = [
			streamed(chunk({content: 'Cut off. '})),
			streamed(chunk({reasoning_content: 'Hmm.'}) + chunk({content: 'Hello.'}, 'stop') + done),
			calls(...create.calls, ['run_command', {command: 'echo out; sleep 0.3'}]),
			'Done.',
			raw({error: {code: 'context_length_exceeded', message: 'maximum context length exceeded'}}, 400),
			'A summary.',
			'Done again.',
		];
		const {run, server} = await setUp(replies, {'.inkling/settings.json': '{"maxSteps": 9}'});
		const events = [];
		const turn = async (...flags) => {
			const {stdout} = await run([...flags, '--mode', 'full', '--output-format', 'stream-json', '-p', 'hi']);
			for (const line of stdout.trim().split('\n')) events.push(JSON.parse(line));
			expect(events.at(-1).type).toBe('result');
		};
		await turn();
		await turn('-c');
		await turn('-c');
		// With no reply left, the last turn fails.
		server.script.length = 0;
		await turn();
		const promised = {
			turn_start: 'id',
			user: 'message.text',
			request: '',
			text: 'text',
			reasoning: 'text',
			retry: 'reason attempt delayMs',
			restart: '',
			usage: 'usage',
			answer: 'message.text message.calls',
			tool_call: 'call title',
			tool_output: 'callId text',
			tool_result: 'message.status message.text message.display message.changed',
			compacted: 'messages',
			receipt: 'files commands checks',
			notice: 'level text',
		};
		for (const [type, fields] of Object.entries(promised))
			expectFields(
				events.find(event => event.type === type),
				`type ${fields}`,
			);
		expect(events.filter(event => event.type === 'turn_end')).toMatchObject([
			{outcome: 'done'},
			{outcome: 'done'},
			{outcome: 'done'},
			{outcome: 'failed', error: expect.any(String)},
		]);
	});

	test('the JSON result, and exit code 3', async () => {
		const {run} = await setUp([create, remove, 'Done.'], {'a.txt': 'a'});
		const {code, stdout} = await run(['--output-format', 'json', '--check', 'true', '-p', 'hi']);
		expect(code).toBe(3);
		expect(JSON.parse(stdout)).toMatchObject({
			type: 'result',
			subtype: 'success',
			is_error: false,
			result: 'Done.',
			session_id: expect.any(String),
			num_turns: 3,
			duration_ms: expect.any(Number),
			usage: {input_tokens: 300, output_tokens: 60, cached_input_tokens: 0},
			total_cost_usd: null,
			permission_denials: [{tool_name: 'delete_file', tool_use_id: expect.any(String), tool_input: {file: 'a.txt'}}],
			files_changed: ['new.txt'],
			checks: [{command: 'true', exit_code: 0, passed: true}],
		});
	});

	test.each([
		[1, 'failed', 'error_during_execution', raw({error: {message: 'no'}}, 400)],
		[4, 'limit', 'error_max_turns', list],
		[130, 'interrupted', 'error_during_execution', () => {}],
	])('exit code %i goes with the outcome %s', async (code, outcome, subtype, reply) => {
		const {run, server} = await setUp([reply]);
		const running = run(['--output-format', 'stream-json', '--max-steps', '1', '-p', 'hi']);
		await expect.poll(() => server.requests).toHaveLength(1);
		if (outcome === 'interrupted') running.child.kill('SIGINT');
		expect((await running).code).toBe(code);
		const lines = running.output.stdout.trim().split('\n');
		const events = lines.map(line => JSON.parse(line));
		expect(events.find(event => event.type === 'turn_end')).toMatchObject({outcome});
		expect(events.at(-1)).toMatchObject({subtype, is_error: true});
	});
});
