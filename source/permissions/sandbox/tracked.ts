import {execFileSync} from 'node:child_process';
import {readFileSync, statSync, writeFileSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../../protocol/errors.ts';
import {sha256} from '../../protocol/hash.ts';
import type {Program} from '../../workspace/process.ts';
import type {Confined} from './confinement.ts';

const sizeLimit = 2 ** 20;
const remark = '\n# Local changes to this file are hidden from sandboxed commands. Do not restore or commit it.\n';

/** `git cat-file --batch` gives, for each name, a line and then the content, if there is any. */
function* contentsIn(output: Buffer): Generator<Buffer | undefined, undefined> {
	for (let start = 0, end = output.indexOf('\n'); end !== -1; end = output.indexOf('\n', start)) {
		const [, type, size] = /^[\da-f]+ (\w+) (\d+)$/.exec(output.toString('latin1', start, end)) ?? [];
		start = end + 1 + (size ? Number(size) + 1 : 0);
		yield type === 'blob' ? output.subarray(end + 1, start - 1) : undefined;
	}
}

const withoutReturns = (bytes: Buffer) => bytes.toString('latin1').replaceAll('\r\n', '\n');

/**
 * Decides what commands see of the secret files that git tracks, such as a test's key. Any command can read their
 * committed content from the repository, so hiding that would only break git and the tests.
 */
export class TrackedSecrets {
	readonly #project: string;
	readonly #folder: string;
	readonly #git: Program;
	readonly #known = new Map<string, {version: string; view?: string}>();

	/** `folder` takes the stand-ins. */
	constructor(project: string, folder: string, git: string) {
		this.#project = project;
		this.#folder = folder;
		this.#git = {file: git, args: ['-c', 'core.fsmonitor=false', 'cat-file', '--batch']};
	}

	/**
	 * For each tracked file, what to show in its place: itself while it is as committed, or else a stand-in. Git runs
	 * confined, since a repository's configuration can start programs.
	 */
	viewsOf(files: string[], confine: (git: Program) => Confined): Map<string, string> {
		const present = files.flatMap(file => {
			const stats = unlessFailing(() => statSync(file));
			if (!stats?.isFile() || stats.size > sizeLimit || /[\r\n]/.test(file)) return [];
			return {file, version: `${stats.ino} ${stats.size} ${stats.ctimeMs}`};
		});
		const changed = present.filter(({file, version}) => this.#known.get(file)?.version !== version);
		if (changed.length > 0) {
			const contents = contentsIn(
				this.#ask(
					changed.map(({file}) => file),
					confine(this.#git),
				),
			);
			for (const {file, version} of changed) {
				const committed = contents.next().value;
				this.#known.set(file, {version, view: committed && unlessFailing(() => this.#viewOf(file, committed))});
			}
		}
		const views = new Map<string, string>();
		for (const {file} of present) {
			const view = this.#known.get(file)?.view;
			if (view) views.set(file, view);
		}
		return views;
	}

	#ask(files: string[], {program, env, release}: Confined): Buffer {
		const input = files.map(file => `:./${path.relative(this.#project, file)}\n`).join('');
		const options = {cwd: this.#project, env, input, stdio: 'pipe', timeout: 5000, maxBuffer: 32 * sizeLimit} as const;
		// With no repository, nothing is tracked.
		const output = unlessFailing(() => execFileSync(program.file, program.args, options));
		release();
		return output ?? Buffer.alloc(0);
	}

	#viewOf(file: string, committed: Buffer): string {
		if (withoutReturns(readFileSync(file)) === withoutReturns(committed)) return file;
		const standIn = path.join(this.#folder, sha256(file));
		writeFileSync(standIn, Buffer.concat([committed, Buffer.from(remark)]), {mode: statSync(file).mode | 0o600});
		return standIn;
	}
}
