import {type StdioOptions, spawn} from 'node:child_process';
import {fileURLToPath} from 'node:url';
import type {Defer, Folder} from './folder.ts';

/** A null `input` leaves stdin open. `program` is another Node script to run in the CLI's place. */
type Options = {input?: string | null; env?: NodeJS.ProcessEnv; program?: string};

export const cliPath = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url));

/** Starts the built CLI. The promise has the process as `child`, and its output so far as `output`. */
export function startCli(defer: Defer, args: string[], {project, env}: Folder, options: Options = {}) {
	const {input, env: extra, program = cliPath} = options;
	const stdio: StdioOptions = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'];
	const child = spawn(process.execPath, [program, ...args], {cwd: project, env: {...env, ...extra}, stdio});
	defer(() => void child.kill('SIGKILL'));
	if (input !== null) child.stdin?.on('error', () => {}).end(input);
	const output = {stdout: '', stderr: ''};
	for (const name of ['stdout', 'stderr'] as const) {
		child[name]?.setEncoding('utf8').on('data', text => {
			output[name] += text;
		});
	}
	const finished = new Promise<{code: number | null} & typeof output>(resolve =>
		child.on('close', code => resolve({code, ...output})),
	);
	return Object.assign(finished, {child, output});
}

export function pointAt({env}: Folder, modelUrl: string): void {
	Object.assign(env, {OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: 'dummy-key', OPENAI_MODEL: 'scripted'});
}
