import {existsSync, lstatSync, readFileSync, statSync, writeFileSync} from 'node:fs';
import path from 'node:path';
import {ensureDirSync} from 'fs-extra/esm';
import {unlessFailing, unlessMissing} from '../../base/errors.ts';
import {isWithin} from '../../base/paths.ts';
import {sha256} from '../../base/text.ts';
import {projectFolders, realLocation} from '../../files/location.ts';
import {
	credentialPaths,
	type FileFinder,
	isProtectedName,
	type Places,
	protectedNames,
	startUpFiles,
} from '../../files/places.ts';
import type {Environment} from '../../settings/settings.ts';
import type {Program} from '../process.ts';

/** What a sandbox is to enforce. All paths are real, and need not exist. */
export type Policy = {
	project: string;
	home: string;
	/** The sandbox's own folder, which commands cannot reach, except for `temp` inside it. */
	folder: string;
	temp: string;
	readOnly: string[];
	/** What undo has no copy of. It is read-only too, but a folder above it may be renamed, which loses nothing. */
	uncovered?: string[];
	hidden: string[];
	/** Hidden paths, or folders in them, that show something after all: themselves, or a substitute. Read-only. */
	shown: Map<string, string>;
};

/** A program wrapped in a sandbox. Call `release` once it has ended. */
export type Confined = {program: Program; env: Environment; release(): void};

export type Backend = (program: Program, env: Environment, policy: Policy) => Confined;

const maxFolders = 20_000;

/** A link that leads nowhere, or in a circle, has nothing behind it to guard. */
const resolved = (files: string[]) => files.map(file => (existsSync(file) ? realLocation(file) : file));

/** The policy for the project as it is now. `finder` looks for secret and protected names. It throws a clause. */
export function buildPolicy(places: Places, finder: FileFinder, folder: string): Policy {
	const {project, home, own} = places;
	const inHome = (names: string[]) => names.map(name => path.join(home, name));
	const atRoot = protectedNames.map(name => path.join(project, name));
	const link = atRoot.find(file => unlessMissing(() => lstatSync(file))?.isSymbolicLink());
	if (link) throw new Error(`${path.basename(link)} is a symbolic link, which a command could replace`);
	const found = finder.find(maxFolders);
	const isProtected = (file: string) => isProtectedName(path.basename(file));
	const readOnly = [...new Set(resolved([...atRoot, ...found.filter(isProtected), ...inHome(startUpFiles)]))];
	// In a package of a monorepo, the secrets are often at the repository's root.
	const above = finder.findIn(projectFolders(places).slice(0, -1));
	const secrets = resolved([...found, ...above].filter(file => !isProtected(file)));
	const guarded = resolved([...inHome(credentialPaths), ...own]);
	const around = [...resolved(inHome(startUpFiles)), ...guarded].find(outer => isWithin(outer, project));
	if (around) throw new Error(`the project is inside ${around}, which is protected`);
	const temp = path.join(folder, 'tmp');
	ensureDirSync(temp);
	const hidden = [...guarded, ...secrets.filter(file => !isWithin(file, project))];
	return {project, home, folder, temp, readOnly, hidden, shown: new Map()};
}

const sizeLimit = 2 ** 20;
const substituteNote =
	'\n# Local changes to this file are hidden from sandboxed commands. Do not restore or commit it.\n';

/** `git cat-file --batch` gives, for each name, a line and then the content, if there is any. */
function* batchContents(output: Buffer): Generator<Buffer | undefined, undefined> {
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

	/** `folder` takes the substitutes. */
	constructor(project: string, folder: string, git: string) {
		this.#project = project;
		this.#folder = folder;
		this.#git = {file: git, args: ['-c', 'core.fsmonitor=false', 'cat-file', '--batch']};
	}

	/**
	 * For each tracked file, what to show in its place: itself while it is as committed, or else a substitute. Git runs
	 * confined, since a repository's configuration can start programs.
	 */
	prepareViews(files: string[], confine: (git: Program) => Confined): Map<string, string> {
		const present = files.flatMap(file => {
			const stats = unlessFailing(() => statSync(file));
			if (!stats?.isFile() || stats.size > sizeLimit || /[\r\n]/.test(file)) return [];
			return {file, version: `${stats.ino} ${stats.size} ${stats.ctimeMs}`};
		});
		const changed = present.filter(({file, version}) => this.#known.get(file)?.version !== version);
		if (changed.length > 0) {
			const names = changed.map(({file}) => file);
			const contents = batchContents(this.#readCommitted(names, confine(this.#git)));
			for (const {file, version} of changed) {
				const committed = contents.next().value;
				this.#known.set(file, {version, view: committed && unlessFailing(() => this.#prepareView(file, committed))});
			}
		}
		const views = new Map<string, string>();
		for (const {file} of present) {
			const view = this.#known.get(file)?.view;
			if (view) views.set(file, view);
		}
		return views;
	}

	#readCommitted(files: string[], {program, env, release}: Confined): Buffer {
		const input = files.map(file => `:./${path.relative(this.#project, file)}\n`).join('');
		const options = {cwd: this.#project, env, input, stdio: 'pipe', timeout: 5000, maxBuffer: 32 * sizeLimit} as const;
		const {execFileSync} = process.getBuiltinModule('node:child_process');
		// With no repository, nothing is tracked.
		const output = unlessFailing(() => execFileSync(program.file, program.args, options));
		release();
		return output ?? Buffer.alloc(0);
	}

	#prepareView(file: string, committed: Buffer): string {
		if (withoutReturns(readFileSync(file)) === withoutReturns(committed)) return file;
		const substitute = path.join(this.#folder, sha256(file));
		writeFileSync(substitute, Buffer.concat([committed, Buffer.from(substituteNote)]), {
			mode: statSync(file).mode | 0o600,
		});
		return substitute;
	}
}
