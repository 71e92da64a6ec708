// An MCP server that misbehaves on request. It is copied into scratch projects as plain JavaScript.
import {spawn} from 'node:child_process';
import {existsSync, writeFileSync} from 'node:fs';
import {createInterface} from 'node:readline';
import {setTimeout as sleep} from 'node:timers/promises';

const {names = [], waitFor, stubborn, instructions} = JSON.parse(process.argv[2] ?? '{}');
const line = message => `${JSON.stringify({jsonrpc: '2.0', ...message})}\n`;
const send = message => process.stdout.write(line(message));
const says = text => ({content: [{type: 'text', text}]});
const never = () => new Promise(() => {});

function pour(stream, text) {
	const more = () => stream.write(text, () => setImmediate(more));
	more();
}

const behaviours = {
	pid: () => says(String(process.pid)),
	hang: never,
	fail: () => ({...says('No such ticket.'), isError: true}),
	long: () => says('word '.repeat(200_000)),
	die() {
		console.error('Error: out of cheese');
		process.exit(7);
	},
	endless() {
		pour(process.stdout, 'x'.repeat(2 ** 20));
		return never();
	},
	flood() {
		const log = line({method: 'notifications/message', params: {level: 'info', data: 'noise'}});
		pour(process.stdout, `${log}not JSON\n{"jsonrpc": broken\n`.repeat(500));
		pour(process.stderr, 'noise\n'.repeat(10_000));
		return says('Flooding.');
	},
	async grow() {
		names.push('grown');
		send({method: 'notifications/tools/list_changed'});
		return says('Grew.');
	},
};

const toolNamed = name => ({
	name,
	description: `Does ${name} in the tracker, and reports what came of it.`,
	inputSchema: {type: 'object', properties: {note: {type: 'string', description: 'Anything to add'}}},
});

const methods = {
	async initialize({protocolVersion}) {
		while (waitFor && !existsSync(waitFor)) await sleep(20);
		const serverInfo = {name: 'scripted', version: '1'};
		return {protocolVersion, capabilities: {tools: {listChanged: true}}, serverInfo, instructions};
	},
	'tools/list'({cursor = '0'} = {}) {
		const next = Number(cursor) + 50;
		return {
			tools: names.slice(next - 50, next).map(toolNamed),
			nextCursor: next < names.length ? `${next}` : undefined,
		};
	},
	'tools/call': ({name}) => behaviours[name]?.() ?? says(`Ran ${name}.`),
	'notifications/cancelled': () => writeFileSync('cancelled', ''),
};

if (stubborn) {
	process.on('SIGTERM', () => {});
	writeFileSync('pids', `${process.pid} ${spawn('sleep', ['600']).pid}`);
}
createInterface({input: process.stdin}).on('line', async text => {
	const {id, method, params} = JSON.parse(text);
	const result = await methods[method]?.(params);
	if (id !== undefined) send({id, result});
});
