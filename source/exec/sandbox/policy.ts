import {execFileSync} from 'node:child_process';
import {existsSync, lstatSync, mkdirSync, mkdtempSync, readFileSync, statSync, writeFileSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing, unlessMissing} from '../../base/errors.ts';
import {isWithin} from '../../base/paths.ts';
import {oneLine, sha256} from '../../base/text.ts';
import {projectFolders, realLocation} from '../../files/location.ts';
import {
	credentialPaths,
	isProtectedName,
	isSecretName,
	type Places,
	protectedNames,
	startUpFiles,
} from '../../files/places.ts';
import {Survey} from '../../files/survey.ts';
import type {Environment} from '../../settings/settings.ts';
import {clearAtExit} from '../exitCleanup.ts';
import {findOutsideProject, type Program, runProcess} from '../process.ts';
import type {Backend, Confined, Policy} from './backend.ts';
import {bubblewrap} from './bubblewrap.ts';
import {seatbelt, seatbeltProgram} from './seatbelt.ts';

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

const folderLimit = 20_000;
const proofSeconds = 10;

/** A link that leads nowhere, or in a circle, has nothing behind it to guard. */
const resolved = (files: string[]) => files.map(file => (existsSync(file) ? realLocation(file) : file));

function confinerHere(project: string, searchPath: string | undefined): Backend {
	if (process.platform === 'darwin' && existsSync(seatbeltProgram)) return seatbelt;
	if (process.platform !== 'linux') throw new Error('this system has none');
	const file = findOutsideProject('bwrap', searchPath, project);
	if (!file) throw new Error('bubblewrap (bwrap) is not installed');
	return bubblewrap(file);
}

/** This system's sandbox, set up for one project. Whatever stands in its way is thrown, as a clause. */
export class SandboxPolicy {
	readonly #places: Places;
	readonly #confiner: Backend;
	readonly #folder: string;
	readonly #survey: Survey;
	readonly #tracked?: TrackedSecrets;

	constructor(places: Places, searchPath: string | undefined) {
		const {project, home, own} = places;
		if (isWithin(project, home)) throw new Error('the project holds your whole home folder');
		this.#places = places;
		this.#confiner = confinerHere(project, searchPath);
		// They have to exist to be hidden, or a command could make them.
		for (const folder of own.filter(each => isWithin(project, each))) mkdirSync(folder, {recursive: true, mode: 0o700});
		// Not the system's temp folder, which may be in the project.
		const cache = own.at(-1) ?? home;
		mkdirSync(cache, {recursive: true, mode: 0o700});
		this.#folder = mkdtempSync(path.join(cache, 'sandbox-'));
		clearAtExit({tree: this.#folder});
		const git = findOutsideProject('git', searchPath, project);
		this.#tracked = git ? new TrackedSecrets(project, this.#folder, git) : undefined;
		this.#survey = new Survey(
			project,
			entry => isProtectedName(entry.name) || (!entry.isDirectory() && isSecretName(entry.name)),
		);
	}

	confine(program: Program, env: Environment): Confined {
		const {outputs} = this.#places;
		const policy = this.#policy();
		const [root] = projectFolders(this.#places);
		const secrets = policy.hidden.filter(file => isWithin(root, file) && isSecretName(path.basename(file)));
		const shown = new Map(this.#tracked?.viewsOf(secrets, git => this.#confiner(git, {}, policy)));
		if (outputs) shown.set(outputs, outputs);
		return this.#confiner(program, env, {...policy, shown});
	}

	/** Throws unless a confined program runs, can write where it should, and is refused a write outside. */
	async prove(): Promise<void> {
		const outside = path.join(this.#folder, 'outside');
		const script = 'echo > "$0"; echo > "$TMPDIR/proof" && rm "$TMPDIR/proof"';
		const {program, env, release} = this.confine({file: '/bin/sh', args: ['-c', script, outside]}, {});
		let output = '';
		const onOutput = (text: string) => {
			output += text;
		};
		const {exitCode} = await runProcess(program, {cwd: '/', env, timeoutSeconds: proofSeconds, onOutput}).finally(
			release,
		);
		if (existsSync(outside)) throw new Error('it let a test write outside the project through');
		if (exitCode !== 0 || !output.includes(outside))
			throw new Error(`it failed its test (${oneLine(output) || 'no output'})`);
	}

	#policy(): Policy {
		const {project, home, own} = this.#places;
		const inHome = (names: string[]) => names.map(name => path.join(home, name));
		const atRoot = protectedNames.map(name => path.join(project, name));
		const link = atRoot.find(file => unlessMissing(() => lstatSync(file))?.isSymbolicLink());
		if (link) throw new Error(`${path.basename(link)} is a symbolic link, which a command could replace`);
		const found = this.#survey.find(folderLimit);
		const isProtected = (file: string) => isProtectedName(path.basename(file));
		const readOnly = [...new Set(resolved([...atRoot, ...found.filter(isProtected), ...inHome(startUpFiles)]))];
		// In a package of a monorepo, the secrets are often at the repository's root.
		const above = this.#survey.findIn(projectFolders(this.#places).slice(0, -1));
		const secrets = resolved([...found, ...above].filter(file => !isProtected(file)));
		const guarded = resolved([...inHome(credentialPaths), ...own]);
		const around = [...resolved(inHome(startUpFiles)), ...guarded].find(folder => isWithin(folder, project));
		if (around) throw new Error(`the project is inside ${around}, which is protected`);
		const temp = path.join(this.#folder, 'tmp');
		mkdirSync(temp, {recursive: true});
		const hidden = [...guarded, ...secrets.filter(file => !isWithin(file, project))];
		return {project, home, folder: this.#folder, temp, readOnly, hidden, shown: new Map()};
	}
}
