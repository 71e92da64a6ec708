import {execFileSync} from 'node:child_process';
import {runTest, withScratch} from './confine.ts';
import {type Change, changes, type Edit, stillWorks} from './repositoryChanges.ts';
import {type Files, readFiles, type Task} from './task.ts';

/** Version 7.6.3, under the ISC licence. */
export const repository = {
	url: 'https://github.com/npm/node-semver',
	commit: '0a12d6c7debb1dc82d8645c770e77c47bac5e1ea',
};

/** The repository's own tests need packages from npm, so each task brings a script that needs none. */
const test = {command: 'node check.js', file: 'check.js'};

const script = (lines: string[]) =>
	["const assert = require('assert')", "const semver = require('./')", '', ...lines, ''].join('\n');

function edited(files: Files, edits: Edit[]): Files {
	const result = {...files};
	for (const [file, from, to] of edits) {
		const before = result[file] ?? '';
		result[file] = before.replace(from, to);
		if (result[file] === before) throw new Error(`${file} does not hold ${from}.`);
	}
	return result;
}

function toTask(original: Files, change: Change, number: number): Task {
	const {prompt, bugs = [], solution = [], shown, hidden} = change;
	const check = {[test.file]: script(shown)};
	const fullCheck = script([
		...shown,
		"const read = file => require('fs').readFileSync(file, 'utf8')",
		...hidden,
		...stillWorks,
	]);
	return {
		name: `repository-${number}`,
		number,
		heldOut: true,
		prompt,
		files: {...edited(original, bugs), ...check},
		test,
		solution: {...edited(original, solution), ...check},
		judge: after => runTest({...after, [test.file]: fullCheck}, test),
	};
}

/** `clone` is only read, and may be bare. */
export async function readRepositoryTasks(clone: string): Promise<Task[]> {
	const original = await withScratch({}, async ({project}) => {
		let archive: Buffer;
		try {
			archive = execFileSync('git', ['-C', clone, 'archive', repository.commit], {maxBuffer: 2 ** 26, stdio: 'pipe'});
		} catch {
			throw new Error(`${clone} does not hold commit ${repository.commit}; clone ${repository.url} there.`);
		}
		execFileSync('tar', ['-x', '-C', project], {input: archive});
		return readFiles(project);
	});
	return changes.map((change, index) => toTask(original, change, index + 1));
}
