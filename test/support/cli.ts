import {spawn} from 'node:child_process';
import {fileURLToPath} from 'node:url';
import {onTestFinished} from 'vitest';
import {scratch} from './scratch.ts';
import {scriptedServer} from './server.ts';

export const cliPath = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url));

/** Starts the built CLI. The promise has the process as `child`, and its output so far as `output`. */
export function runCli(args, {project, env}, {input, env: extra} = {}) {
	const stdio = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'];
	const child = spawn(process.execPath, [cliPath, ...args], {cwd: project, env: {...env, ...extra}, stdio});
	onTestFinished(() => void child.kill('SIGKILL'));
	if (input !== null) child.stdin?.on('error', () => {}).end(input);
	const output = {stdout: '', stderr: ''};
	for (const name of ['stdout', 'stderr']) {
		child[name].setEncoding('utf8').on('data', text => {
			output[name] += text;
		});
	}
	const finished = new Promise(resolve => child.on('close', code => resolve({code, ...output})));
	return Object.assign(finished, {child, output});
}

/** A scratch project whose environment points at a scripted model. `run` starts the built CLI in it. */
export async function setUp(replies = [], files = {}, routes = {}) {
	const server = await scriptedServer(replies, routes);
	const folder = scratch(files);
	Object.assign(folder.env, {OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'dummy-key', OPENAI_MODEL: 'scripted'});
	return {...folder, server, run: (args, options) => runCli(args, folder, options)};
}
