import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {createServer, request} from 'node:http';
import path from 'node:path';
import fs from 'fs-extra';
import {expect, onTestFinished} from 'vitest';
import {setUp} from './cli.ts';

const scriptOf = name => path.resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

export const official = (name, ...args) => ({command: 'node', args: [scriptOf(name), ...args]});

/** See mcpServer.ts for the options. */
export const scripted = options => ({command: 'node', args: ['server.mjs', JSON.stringify(options)]});

export const mcpFiles = mcpServers => ({
	'.mcp.json': JSON.stringify({mcpServers}),
	'server.mjs': fs.readFileSync(new URL('./mcpServer.ts', import.meta.url), 'utf8'),
});

export const withServers = (servers, replies, files = {}) => setUp(replies, {...mcpFiles(servers), ...files});

export const offered = (server, index = -1) => server.requests.at(index).body.tools.map(tool => tool.function.name);

/** The official `everything` server over HTTP, behind a loopback gate that wants a token. */
export async function remoteServer({root, env}, transport, token) {
	const socketPath = path.join(root, 'mcp.sock');
	const child = spawn('node', [scriptOf('everything'), transport], {env: {...env, PORT: socketPath}, stdio: 'ignore'});
	onTestFinished(() => void child.kill('SIGKILL'));
	const methods = [];
	const gate = createServer((incoming, response) => {
		const {method, url, headers} = incoming;
		if (headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
		methods.push(method);
		const onward = request({socketPath, method, path: url, headers}, answer => {
			response.writeHead(answer.statusCode, answer.headers).flushHeaders();
			answer.on('error', () => response.destroy()).pipe(response);
		});
		incoming.pipe(onward.on('error', () => response.destroy()));
	});
	await once(gate.listen(0, '127.0.0.1'), 'listening');
	onTestFinished(() => void gate.close().closeAllConnections());
	await expect.poll(() => fs.existsSync(socketPath)).toBe(true);
	return {origin: `http://127.0.0.1:${gate.address().port}`, methods, child};
}
