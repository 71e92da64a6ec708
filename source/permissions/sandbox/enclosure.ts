import {existsSync, lstatSync, mkdirSync, mkdtempSync} from 'node:fs';
import path from 'node:path';
import {unlessMissing} from '../../protocol/errors.ts';
import {isWithin} from '../../protocol/paths.ts';
import {oneLine} from '../../protocol/text.ts';
import type {Environment} from '../../settings/folders.ts';
import {clearAtExit} from '../../workspace/exitCleanup.ts';
import {realLocation} from '../../workspace/location.ts';
import {findOutsideProject, type Program, runProcess} from '../../workspace/process.ts';
import {projectFolders} from '../../workspace/repository.ts';
import {isSecretName} from '../../workspace/secretNames.ts';
import {Survey} from '../../workspace/survey.ts';
import {credentialPaths, isProtectedName, type Places, protectedNames, startUpFiles} from '../concerns.ts';
import {bubblewrap} from './bubblewrap.ts';
import type {Confined, Confiner, Limits} from './confinement.ts';
import {seatbelt, seatbeltProgram} from './seatbelt.ts';
import {TrackedSecrets} from './tracked.ts';

const folderLimit = 20_000;
const proofSeconds = 10;

/** A link that leads nowhere, or in a circle, has nothing behind it to guard. */
const resolved = (files: string[]) => files.map(file => (existsSync(file) ? realLocation(file) : file));

function confinerHere(project: string, searchPath: string | undefined): Confiner {
	if (process.platform === 'darwin' && existsSync(seatbeltProgram)) return seatbelt;
	if (process.platform !== 'linux') throw new Error('this system has none');
	const file = findOutsideProject('bwrap', searchPath, project);
	if (!file) throw new Error('bubblewrap (bwrap) is not installed');
	return bubblewrap(file);
}

/** This system's sandbox, set up for one project. Whatever stands in its way is thrown, as a clause. */
export class Enclosure {
	readonly #places: Places;
	readonly #confiner: Confiner;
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
		const limits = this.#limits();
		const [root] = projectFolders(this.#places);
		const secrets = limits.hidden.filter(file => isWithin(root, file) && isSecretName(path.basename(file)));
		const shown = new Map(this.#tracked?.viewsOf(secrets, git => this.#confiner(git, {}, limits)));
		if (outputs) shown.set(outputs, outputs);
		return this.#confiner(program, env, {...limits, shown});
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

	#limits(): Limits {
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
