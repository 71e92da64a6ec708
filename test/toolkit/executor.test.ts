import {createAssistant, createNamedTool, createToolExecutor, runTurn} from 'inkling';
import {writeFile} from 'inkling/tools';
import {expect, test, vi} from 'vitest';
import {z} from 'zod';
import {runCli, setUp} from '../support/cli.ts';
import {scratch} from '../support/scratch.ts';
import {calls} from '../support/server.ts';

const tool = (name, execute, more = {}) =>
	createNamedTool({name, description: name, parameters: z.looseObject({}), execute, ...more});
const callTo = (name, args = {}, id = name) => ({
	id,
	type: 'function',
	function: {name, arguments: typeof args === 'string' ? args : JSON.stringify(args)},
});
const area = tool('area', ({width, height}) => width * height, {
	parameters: z.object({width: z.number().describe('In metres'), height: z.number().default(2)}),
});
const failing = tool('failing', () => Promise.reject(new Error('out of ink')));

function executorWith(...tools) {
	vi.stubEnv('XDG_DATA_HOME', scratch().root);
	const executor = createToolExecutor();
	executor.registerTools(tools);
	return executor;
}

test('tools are registered, listed, found and cleared', () => {
	const executor = executorWith(area);
	executor.registerTool(failing);
	expect(executor.getRegisteredTools()).toEqual(['area', 'failing']);
	expect([executor.hasTool('area'), executor.hasT('area'), executor.hasT('volume')]).toEqual([true, true, false]);
	expect(() => executor.registerTool(area)).toThrow("'area' is already registered");
	executor.clearTools();
	expect(executor.getRegisteredTools()).toEqual([]);
});

test("a call gives the tool's own value, and its schema keeps descriptions", async () => {
	expect(await executorWith(area).executeToolCall(callTo('area', {width: 3}, 'c1'))).toEqual({
		toolCallId: 'c1',
		toolName: 'area',
		result: 6,
	});
	expect(area.parameters).toMatchObject({properties: {width: {description: 'In metres'}}, required: ['width']});
});

test.each([
	[callTo('volume'), /'volume' not found/],
	[callTo('area', '{"width": '), /Invalid JSON.*area/],
	[callTo('area', '[]'), /area.*one JSON object/],
	[callTo('area', {width: 'wide'}), /area.*width.*expected number/],
	[callTo('failing'), /'failing' failed: out of ink/],
	[callTo('stuck'), /'stuck' failed: Timed out/],
])('%j throws, naming the tool', async (call, message) => {
	const stuck = tool('stuck', () => new Promise(() => {}), {timeoutSeconds: 0.01});
	await expect(executorWith(area, failing, stuck).executeToolCalls([call])).rejects.toThrow(message);
});

test('calls run side by side, and results keep their order', async () => {
	let release;
	const released = new Promise(resolve => {
		release = resolve;
	});
	const executor = executorWith(
		tool('waits', () => released),
		tool('releases', () => release('first') ?? 'second'),
	);
	const results = await executor.executeToolCalls([callTo('waits'), callTo('releases')]);
	expect(results.map(({result}) => result)).toEqual(['first', 'second']);
});

test('calls on one file run in sequence, however they spell it', async () => {
	const log = [];
	const touch = async ({file}) => {
		log.push(`start ${file}`);
		await new Promise(setImmediate);
		log.push(`end ${file}`);
	};
	const executor = executorWith(tool('touch', touch, {effects: ({file}) => [{kind: 'write', path: file}]}));
	await executor.executeToolCalls(['a', './a', 'b'].map(file => callTo('touch', {file})));
	expect(log.indexOf('start ./a')).toBeGreaterThan(log.indexOf('end a'));
	expect(log.indexOf('start b')).toBeLessThan(log.indexOf('end a'));
});

test('the file tools keep their boundary here too', async () => {
	const {at, exists} = scratch();
	await expect(
		executorWith(writeFile).executeToolCall(callTo('write_file', {file: at('x'), content: ''})),
	).rejects.toThrow('outside the project');
	expect(exists('x')).toBe(false);
});

test('in a chat, values and failures become results, within the output limit', async () => {
	const {project, env, server} = await setUp([calls(['area', {width: 4}], ['failing', {}], ['flood', {}]), 'Eight.']);
	const assistant = createAssistant({project, env, tools: [area, failing, tool('flood', () => '😀'.repeat(50_000))]});
	expect((await runTurn(assistant, 'go')).answer).toBe('Eight.');
	const [value, failure, flood] = server.requests[1].body.messages.slice(-3).map(message => message.content);
	expect([value, failure, flood.length <= 30_000, flood.isWellFormed()]).toEqual(['8', 'out of ink', true, true]);
});

test("a program's own tool is checkpointed only in the files that it names", async () => {
	const folder = scratch({'a.txt': 'old'});
	const program = `
		import {createNamedTool, createToolExecutor} from '${new URL('../../dist/library/index.js', import.meta.url)}';
		import {z} from '${new URL('../../node_modules/zod/index.js', import.meta.url)}';
		import {writeFileSync} from 'node:fs';
		const executor = createToolExecutor();
		const [effects, execute] = process.argv[2] ? [() => [{kind: 'write', path: 'a.txt'}], () => writeFileSync('a.txt', 'new')] : [undefined, () => 1];
		executor.registerTool(createNamedTool({name: 'own', description: '', parameters: z.object({}), effects, execute}));
		await executor.executeToolCall(${JSON.stringify(callTo('own'))});`;
	folder.write('../user.mjs', program);
	const runProgram = args => runCli(args, folder, {program: folder.at('../user.mjs')});
	expect(await runProgram([])).toMatchObject({code: 0, stderr: ''});
	expect(folder.exists(`${folder.home}/.local`)).toBe(false);
	await runProgram(['writes']);
	expect(folder.read('a.txt')).toBe('new');
	await runCli(['undo'], folder);
	expect(folder.read('a.txt')).toBe('old');
});

test('a report can leave out the calls that were not refused', async () => {
	const replies = [calls(['read_file', {file: 'a.txt'}], ['delete_file', {file: 'a.txt'}]), 'Done.'];
	const {project, env} = await setUp(replies, {'a.txt': 'old'});
	const report = await runTurn(createAssistant({project, env}), 'Go', 'refused');
	expect(report.calls.map(({call, result}) => [call.name, result.status])).toEqual([['delete_file', 'refused']]);
});
