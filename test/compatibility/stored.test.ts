// `version1/` holds what Inkling 0.1.0 wrote in one chat, byte for byte but for each {{placeholder}}. Never write those
// files again: a new format gets a folder of its own, and these must keep opening.
//
// The chat: trust the project, "tidy the files", /compact, "reword the new file", "add an extra file", /rewind of that
// last turn, and /model. An editor then chose plan mode.
import {createHash} from 'node:crypto';
import path from 'node:path';
import {fileURLToPath} from 'node:url';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {call} from '../support/server.ts';
import {openTerminal} from '../support/terminal.ts';

const fixtures = fileURLToPath(new URL('version1', import.meta.url));
const sessionId = '99v5meoif';

// The project's files before and after each turn, with one character for each byte.
const original = {
	'notes.txt': '\xef\xbb\xbfone\r\ntwo\r\n',
	'old.txt': 'caf\xe9\n',
	'log.txt': 'start\n',
	'large.txt': 'x'.repeat(65_536),
};
const tidied = {'notes.txt': '\xef\xbb\xbfone\r\n2\r\n', 'log.txt': 'start\nran\n', 'docs/new.txt': 'new\n'};
const reworded = {...tidied, 'docs/new.txt': 'newer\n'};
const extended = {...reworded, 'extra.txt': 'extra\n'};

const toolFile = '.inkling/tools/shout.mjs';
const ownSetUp = {
	'.inkling/settings.json': '{"mode": "full"}\n',
	[toolFile]: "export default {name: 'shout', description: 'Shout', readOnly: true, execute: () => 'HEY'};\n",
};

// Names and digests are worked out here rather than imported, since they are part of the format.
const sha256 = text => createHash('sha256').update(text).digest('hex');
const shortHash = text =>
	text
		.split('')
		.reduce((hash, unit) => (hash * 31 + unit.charCodeAt(0)) % 2 ** 32, 0)
		.toString(36);

function trustDigest(project) {
	const tools = [[`module ${toolFile}`], [[path.join(project, toolFile), sha256(ownSetUp[toolFile])]]];
	return sha256(JSON.stringify([JSON.stringify(['set mode: full']), sha256(JSON.stringify(tools))]));
}

const filesIn = folder =>
	fs.readdirSync(folder, {recursive: true}).filter(name => fs.statSync(path.join(folder, name)).isFile());

/** The project and the home as that chat left them. */
async function afterTheChat(replies = []) {
	const place = await setUp(replies, ownSetUp);
	const {project, home, env, server, at, write, bytes} = place;
	// The address stays, so that unread settings cannot start a search for local servers. The saved key goes only to the
	// saved address, and so proves both.
	for (const name of ['OPENAI_API_KEY', 'OPENAI_MODEL']) delete env[name];
	for (const [file, content] of Object.entries(reworded)) {
		write(file, Buffer.from(content, 'latin1'));
		// Checkpoints hold modes, which would otherwise follow the umask.
		fs.chmodSync(at(file), 0o644);
	}
	fs.chmodSync(at('docs'), 0o755);

	const data = `${home}/.local/share/inkling`;
	const places = {
		'settings.json': `${home}/.config/inkling/settings.json`,
		'trust.json': `${data}/trust/${sha256(project).slice(0, 32)}.json`,
		conversations: `${data}/conversations/app-${shortHash(project)}`,
		checkpoints: `${data}/checkpoints/v1/${sha256(project).slice(0, 24)}`,
	};
	const values = {project: Buffer.from(project).toString('latin1'), modelUrl: server.url, digest: trustDigest(project)};
	for (const file of filesIn(fixtures)) {
		const [kind, ...rest] = file.split(path.sep);
		const filled = fs.readFileSync(path.join(fixtures, file), 'latin1').replace(/{{(\w+)}}/g, (_, key) => values[key]);
		write(path.join(places[kind], ...rest), Buffer.from(filled, 'latin1'));
	}
	return {
		...place,
		files: () =>
			Object.fromEntries(
				filesIn(project)
					.filter(file => !(file in ownSetUp))
					.map(file => [file, bytes(file).toString('latin1')]),
			),
	};
}

test('settings give the model, its address and its key', async () => {
	const {run, server} = await afterTheChat(['Hello.']);
	expect(await run(['-p', 'hi'])).toEqual({code: 0, stdout: 'Hello.\n', stderr: ''});
	expect(server.requests).toMatchObject([
		{headers: {authorization: 'Bearer saved-dummy-key'}, body: {model: 'saved-model'}},
	]);
});

test.each(['-c', `-r ${sessionId}`])('%s sends the summary and what followed, less the rewound turn', async flags => {
	const {run, server} = await afterTheChat(['Hello.']);
	expect(await run([...flags.split(' '), '-p', 'go on'])).toEqual({code: 0, stdout: 'Hello.\n', stderr: ''});
	const calling = (id, name, args) => ({
		role: 'assistant',
		tool_calls: [{id, function: {name, arguments: JSON.stringify(args)}}],
	});
	const {messages} = server.requests[0].body;
	const said = messages.filter(({role}) => role === 'user').map(({content}) => content);
	expect(said.join('\n')).toMatch(/The files were tidied\..*log\.txt.*tidy the files.*reword the new file.*go on$/s);
	expect(said.join('\n')).not.toContain('extra');
	expect(messages.filter(({role}) => role === 'assistant' || role === 'tool')).toMatchObject([
		calling('call_5', 'read_file', {file: 'docs/new.txt'}),
		{role: 'tool', tool_call_id: 'call_5', content: 'new\n'},
		calling('call_6', 'edit_file', {file: 'docs/new.txt', old_text: 'new', new_text: 'newer'}),
		{role: 'tool', tool_call_id: 'call_6', content: 'Changed docs/new.txt (+1 -1 lines).'},
		{role: 'assistant', content: 'Reworded.'},
	]);
});

test.each([
	['newer\n', 'replaced\n'],
	['saved since\n', 'saved since\n'],
])('the conversation knows what the model last saw of a file that holds %j', async (content, expected) => {
	const replies = [call('write_file', {file: 'docs/new.txt', content: 'replaced\n'}), 'Done.'];
	const {run, write, read} = await afterTheChat(replies);
	write('docs/new.txt', content);
	expect((await run(['-c', '-p', 'replace it'])).code).toBe(content === expected ? 1 : 0);
	expect(read('docs/new.txt')).toBe(expected);
});

test('the terminal shows the old turns with their diffs and receipts', async context => {
	const {sees} = openTerminal(context, await afterTheChat(), {args: ['-c']});
	await sees(/tidy the files.*Edit notes\.txt.*2 - two\s+2 \+ 2.*Tidied\..*Changed 5 files.*rm large\.txt: exit 0/s);
	await sees(/reword the new file.*1 - new\s+1 \+ newer.*Reworded\./s);
});

test('undo and redo restore the bytes of every turn', async () => {
	const {run, files, exists} = await afterTheChat();
	const step = async (command, expected) => {
		expect(await run([command])).toMatchObject({code: 0, stderr: ''});
		expect(files()).toEqual(expected);
	};
	await step('redo', extended);
	for (const expected of [reworded, tidied, original]) await step('undo', expected);
	expect([exists('docs'), (await run(['undo'])).code]).toEqual([false, 1]);
	for (const expected of [tidied, reworded, extended]) await step('redo', expected);
});

test('a new command is checkpointed on top of the old turns', async () => {
	const {run, files} = await afterTheChat([call('run_command', {command: 'rm notes.txt'}), 'Done.']);
	await run(['-p', 'remove the notes']);
	expect(Object.keys(files())).not.toContain('notes.txt');
	for (const expected of [reworded, tidied, original]) {
		await run(['undo']);
		expect(files()).toEqual(expected);
	}
});

test('trust holds, until what was trusted changes', async () => {
	const {run, server, write} = await afterTheChat([call('shout', {}), 'Done.', 'Hello.']);
	expect((await run(['-p', 'shout'])).code).toBe(0);
	expect(server.lastMessage()).toBe('HEY');
	write(toolFile, ownSetUp[toolFile].replace('HEY', 'HO'));
	expect((await run(['-p', 'hi'])).stderr).toContain('--trust');
});

test('Up recalls the old prompts, latest first', async context => {
	const {ready, type, sees} = openTerminal(context, await afterTheChat());
	await ready();
	for (const prompt of [
		'/model',
		'/rewind',
		'add an extra file',
		'reword the new file',
		'/compact',
		'tidy the files',
	]) {
		type('\x1b[A');
		await sees(`› ${prompt}`);
	}
});

test('an editor gets its mode back', async () => {
	const {run, project} = await afterTheChat();
	const {child, output} = run(['acp'], {input: null});
	const request = async (id, method, params) => {
		child.stdin.write(`${JSON.stringify({jsonrpc: '2.0', id, method, params})}\n`);
		const wholeLines = () => output.stdout.split('\n').slice(0, -1);
		const reply = () => wholeLines().find(line => JSON.parse(line).id === id);
		await expect.poll(reply).toBeDefined();
		return JSON.parse(reply());
	};
	await request('first', 'initialize', {protocolVersion: 1});
	expect(await request('second', 'session/load', {sessionId, cwd: project, mcpServers: []})).toMatchObject({
		result: {modes: {currentModeId: 'plan'}},
	});
});
