import path from 'node:path';
import fs from 'fs-extra';

export type Files = Record<string, string>;

export type Task = {
	name: string;
	/** Chooses the task for `--tasks even` or `odd`. */
	number?: number;
	/** Not looked at while Inkling is being tuned. */
	heldOut?: true;
	prompt: string;
	files: Files;
	/** The command that tests the project, and the file that it runs. */
	test?: {command: string; file: string};
	/** The task as one request, for a model with no tools, and the files that its answer stands for. */
	bare?: {prompt: string; place(answer: string): Files};
	/** The project after a right solution. */
	solution?: Files;
	/** Why the task is not solved, or `undefined` if it is. */
	judge(after: Files, printed: string): Promise<string | undefined>;
};

const maxFileBytes = 1_000_000;

export function writeFiles(folder: string, files: Files): void {
	for (const [file, content] of Object.entries(files)) fs.outputFileSync(path.join(folder, file), content);
}

/** Caches and an assistant's own folders, such as `.nanocoder/`, are not held against it. No link is followed. */
export function readFiles(root: string, folder = ''): Files {
	const files: Files = {};
	for (const entry of fs.readdirSync(path.join(root, folder), {withFileTypes: true})) {
		const name = path.join(folder, entry.name);
		const file = path.join(root, name);
		if (entry.isDirectory() && !/^\.|^__pycache__$/.test(entry.name)) Object.assign(files, readFiles(root, name));
		if (entry.isFile())
			files[name] = fs.statSync(file).size > maxFileBytes ? '(too large)' : fs.readFileSync(file, 'utf8');
	}
	return files;
}

/** The new content of each file that differs, or `null` if it is gone. */
export function changedFiles(before: Files, after: Files): Record<string, string | null> {
	const names = Object.keys({...before, ...after}).filter(name => before[name] !== after[name]);
	return Object.fromEntries(names.map(name => [name, after[name] ?? null]));
}
