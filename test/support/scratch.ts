import {spawnSync} from 'node:child_process';
import {tmpdir} from 'node:os';
import path from 'node:path';
import fs from 'fs-extra';
import {onTestFinished} from 'vitest';

/** A project folder holding `files`, a throw-away home beside it, and an environment that knows of nothing else. */
export function scratch(files = {}) {
	const root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), 'inkling-test-')));
	// A process that has just been ended may still be writing there.
	onTestFinished(() => fs.rm(root, {recursive: true, force: true, maxRetries: 10}));
	const [project, home] = ['app', 'home'].map(name => path.join(root, name));
	for (const folder of [project, home]) fs.mkdirSync(folder);
	const at = file => path.resolve(project, file);
	const write = (file, content) => fs.outputFileSync(at(file), content);
	for (const [file, content] of Object.entries(files)) write(file, content);
	return {
		root,
		project,
		home,
		env: {HOME: home, PATH: `${path.dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`, LANG: 'C.UTF-8'},
		at,
		write,
		read: file => fs.readFileSync(at(file), 'utf8'),
		bytes: file => fs.readFileSync(at(file)),
		exists: file => fs.existsSync(at(file)),
		userSettings: value =>
			write(`${home}/.config/inkling/settings.json`, typeof value === 'string' ? value : JSON.stringify(value)),
	};
}

/** Call with a test's context. Without the program the test skips, except in CI, which installs it. */
export function needs({skip}, program) {
	if (spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0) return;
	if (process.env.CI) throw new Error(`${program} is not installed`);
	skip(`${program} is not installed`);
}
