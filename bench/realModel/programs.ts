import {spawn} from 'node:child_process';
import {accessSync, constants} from 'node:fs';
import {basename, delimiter, resolve} from 'node:path';
import {cachePath} from './cache.ts';

const CONDA_PACKAGES = {
	'llama-server': 'llama.cpp',
	'llama-quantize': 'llama.cpp',
	ollama: 'ollama',
};

function findExecutable(name: string, folders: string[]): string | undefined {
	return folders
		.filter(Boolean)
		.map(folder => resolve(folder, name))
		.find(path => {
			try {
				accessSync(path, constants.X_OK);
				return true;
			} catch {
				return false;
			}
		});
}

/** Returns the program from PATH, or else installs conda-forge's CPU build into the cache. */
export async function ensureProgram(name: keyof typeof CONDA_PACKAGES): Promise<string> {
	const condaPackage = CONDA_PACKAGES[name];
	const prefix = cachePath('programs', condaPackage);
	const searchPath = (process.env.PATH ?? '').split(delimiter);
	const found = findExecutable(name, [...searchPath, resolve(prefix, 'bin')]);
	if (found) return found;

	const micromamba = findExecutable('micromamba', searchPath);
	if (!micromamba) {
		throw new Error(
			`Neither ${name} nor micromamba is on PATH. Install ${condaPackage}, or install micromamba and this command will fetch it.`,
		);
	}
	console.error(`Installing ${condaPackage} from conda-forge`);
	await run(micromamba, [
		...['create', '--yes', '--prefix', prefix, '--root-prefix', cachePath('micromamba')],
		...['--override-channels', '--channel', 'conda-forge', `${condaPackage}=*=cpu*`],
	]);
	return resolve(prefix, 'bin', name);
}

export interface Child {
	/** Resolves on exit, never rejects. The failure ends with the program's last output. */
	exited: Promise<Error | undefined>;
	stop(): Promise<void>;
}

export function launch(program: string, args: string[], env = process.env): Child {
	const child = spawn(program, args, {env, stdio: ['ignore', 'pipe', 'pipe']});
	let tail = '';
	for (const stream of [child.stdout, child.stderr]) {
		stream.setEncoding('utf8').on('data', (text: string) => {
			tail = (tail + text).slice(-2000);
		});
	}
	// A crashed benchmark must not leave gigabytes of model in memory.
	// Killed outright, Ollama would leave the process that holds them.
	const kill = () => child.kill();
	process.once('exit', kill);
	const exited = new Promise<Error | undefined>(settle => {
		child.once('error', settle);
		child.once('close', (code, signal) => {
			const failure = `${basename(program)} ended with ${signal ?? `status ${code}`}:\n${tail.trim()}`;
			settle(code === 0 ? undefined : new Error(failure));
		});
	}).finally(() => process.off('exit', kill));

	return {
		exited,
		async stop() {
			child.kill();
			const impatience = setTimeout(() => child.kill('SIGKILL'), 5000);
			await exited;
			clearTimeout(impatience);
		},
	};
}

export async function run(program: string, args: string[], env = process.env): Promise<void> {
	const failure = await launch(program, args, env).exited;
	if (failure) throw failure;
}
