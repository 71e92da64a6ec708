import {existsSync, mkdtempSync} from 'node:fs';
import path from 'node:path';
import {ensureDirSync} from 'fs-extra/esm';
import {messageOf, unlessFailing} from '../../base/errors.ts';
import {isWithin} from '../../base/paths.ts';
import {oneLine} from '../../base/text.ts';
import {projectFolders} from '../../files/location.ts';
import {FileFinder, isProtectedName, isSecretName, type Places} from '../../files/places.ts';
import type {Environment} from '../../settings/settings.ts';
import {clearAtExit, findOutsideProject, type Program, runProcess} from '../process.ts';
import {bubblewrap} from './bubblewrap.ts';
import {type Backend, buildPolicy, type Confined, TrackedSecrets} from './policy.ts';
import {seatbelt, seatbeltProgram} from './seatbelt.ts';

type Confine = (program: Program, env: Environment) => Confined;

const selfTestSeconds = 10;

function findBackend(project: string, searchPath: string | undefined): Backend {
	if (process.platform === 'darwin' && existsSync(seatbeltProgram)) return seatbelt;
	if (process.platform !== 'linux') throw new Error('this system has none');
	const file = findOutsideProject('bwrap', searchPath, project);
	if (!file) throw new Error('bubblewrap (bwrap) is not installed');
	return bubblewrap(file);
}

/** The sandbox's own folder, which goes when this process ends. */
function makeFolder({project, home, own}: Places): string {
	// They have to exist to be hidden, or a command could make them.
	for (const folder of own.filter(each => isWithin(project, each))) ensureDirSync(folder, 0o700);
	// Not the system's temp folder, which may be in the project.
	const cache = own.at(-1) ?? home;
	ensureDirSync(cache, 0o700);
	const folder = mkdtempSync(path.join(cache, 'sandbox-'));
	clearAtExit({tree: folder});
	return folder;
}

/** Throws unless a confined program runs, can write where it should, and is refused a write to `outside`. */
async function selfTest(confine: Confine, outside: string): Promise<void> {
	const script = 'echo > "$0"; echo > "$TMPDIR/proof" && rm "$TMPDIR/proof"';
	const {program, env, release} = confine({file: '/bin/sh', args: ['-c', script, outside]}, {});
	let output = '';
	const onOutput = (text: string) => {
		output += text;
	};
	const options = {cwd: '/', env, timeoutSeconds: selfTestSeconds, onOutput};
	const {exitCode} = await runProcess(program, options).finally(release);
	if (existsSync(outside)) throw new Error('it let a test write outside the project through');
	if (exitCode !== 0 || !output.includes(outside))
		throw new Error(`it failed its test (${oneLine(output) || 'no output'})`);
}

/** Sets this system's sandbox up for one project, and tests it. Whatever stands in its way is thrown, as a clause. */
async function setUp(places: Places, searchPath: string | undefined): Promise<Confine> {
	const {project, home, outputs} = places;
	if (isWithin(project, home)) throw new Error('the project holds your whole home folder');
	const backend = findBackend(project, searchPath);
	const folder = makeFolder(places);
	const git = findOutsideProject('git', searchPath, project);
	const tracked = git ? new TrackedSecrets(project, folder, git) : undefined;
	const finder = new FileFinder(
		project,
		entry => isProtectedName(entry.name) || (!entry.isDirectory() && isSecretName(entry.name)),
	);
	const confine: Confine = (program, env) => {
		const policy = buildPolicy(places, finder, folder);
		const [root] = projectFolders(places);
		const secrets = policy.hidden.filter(file => isWithin(root, file) && isSecretName(path.basename(file)));
		const shown = new Map(tracked?.prepareViews(secrets, reader => backend(reader, {}, policy)));
		if (outputs) shown.set(outputs, outputs);
		return backend(program, env, {...policy, shown});
	};
	await selfTest(confine, path.join(folder, 'outside'));
	return confine;
}

/** Confines commands to the project. It is set up and tested once, on first use. */
export class Sandbox {
	readonly #places: Places;
	readonly #searchPath: string | undefined;
	#opening?: Promise<Confine>;

	constructor(places: Places, searchPath: string | undefined) {
		this.#places = places;
		this.#searchPath = searchPath;
	}

	get isInstalled(): boolean {
		return !!unlessFailing(() => findBackend(this.#places.project, this.#searchPath));
	}

	/** Why there is no sandbox here, or `undefined` if it works. */
	problem(): Promise<string | undefined> {
		return this.#open().then(() => undefined, messageOf);
	}

	/** Throws rather than let a program run unconfined. */
	async confine(program: Program, env: Environment): Promise<Confined> {
		try {
			return (await this.#open())(program, env);
		} catch (error) {
			throw new Error(`Not run, because the sandbox cannot be used: ${messageOf(error)}.`);
		}
	}

	#open(): Promise<Confine> {
		this.#opening ??= setUp(this.#places, this.#searchPath);
		return this.#opening;
	}
}
