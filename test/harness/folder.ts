import {tmpdir} from 'node:os';
import path from 'node:path';
import fs from 'fs-extra';

/** Takes a clean-up, to run when the test or the benchmark is over. */
export type Defer = (cleanUp: () => void | Promise<void>) => void;
export type Folder = ReturnType<typeof makeFolder>;

/** A project folder holding `files`, a throw-away home beside it, and an environment that knows of nothing else. */
export function makeFolder(defer: Defer, files: Record<string, string | Buffer> = {}) {
	const root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), 'inkling-test-')));
	// A process that has just been ended may still be writing there.
	defer(() => fs.rm(root, {recursive: true, force: true, maxRetries: 10}));
	const [project, home] = [path.join(root, 'app'), path.join(root, 'home')];
	for (const folder of [project, home]) fs.mkdirSync(folder);
	const at = (file: string) => path.resolve(project, file);
	const write = (file: string, content: string | Buffer) => fs.outputFileSync(at(file), content);
	for (const [file, content] of Object.entries(files)) write(file, content);
	return {
		root,
		project,
		home,
		env: {HOME: home, PATH: `${path.dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`, LANG: 'C.UTF-8'},
		at,
		write,
		read: (file: string) => fs.readFileSync(at(file), 'utf8'),
		bytes: (file: string) => fs.readFileSync(at(file)),
		exists: (file: string) => fs.existsSync(at(file)),
		userSettings: (value: unknown) =>
			write(`${home}/.config/inkling/settings.json`, typeof value === 'string' ? value : JSON.stringify(value)),
	};
}
