import {existsSync, realpathSync} from 'node:fs';
import path from 'node:path';
import {foldName, isWithin, withSlashes} from '../base/paths.ts';

const envName = /^\.env($|\.)|\.env$/;
const keyName = /^id_(rsa|dsa|ecdsa|ed25519)(_\w+)?$|\.(pem|key|p12|pfx|ppk)$/;
const sampleName = /\.(example|sample|template|dist)(\.|$)/i;

const isNamed = (pattern: RegExp, name: string) => pattern.test(foldName(name)) && !sampleName.test(name);

export const isEnvName = (name: string): boolean => isNamed(envName, name);

export const isSecretName = (name: string): boolean => isEnvName(name) || isNamed(keyName, name);

/** Real paths. `own` are Inkling's settings, data and cache folders, and `outputs` holds commands' long output. */
export type Places = {project: string; home: string; own: string[]; outputs?: string};

/** Why a path needs the user's word in every mode below `full`. */
export type Concern = 'outside' | 'secret' | 'protected';

/** Names that decide what runs or is permitted, at any depth. */
export const protectedNames = ['.git', '.inkling', '.claude', '.mcp.json'];

export const isProtectedName = (name: string) => protectedNames.includes(foldName(name));

export const startUpFiles = [
	...['.profile', '.bashrc', '.bash_profile', '.bash_login', '.bash_logout', '.bash_aliases'],
	...['.zshrc', '.zshenv', '.zprofile', '.zlogin', '.zlogout', '.config/fish', '.gitconfig', '.config/git'],
];

/** In the home folder. */
export const credentialPaths = [
	...['.ssh', '.gnupg', '.aws', '.azure', '.kube', '.docker', '.config/gcloud', '.config/gh', '.password-store'],
	...['.netrc', '.npmrc', '.pypirc', '.pgpass', '.git-credentials', '.claude/.credentials.json', '.codex/auth.json'],
];

const comparable = (file: string) => foldName(file) + path.sep;

function under(folders: string[], file: string): boolean {
	const name = comparable(file);
	return folders.some(folder => name.startsWith(comparable(folder)));
}

type Guarded = {hidden: string[]; startUp: string[]};

// Kept, since a recursive search asks about every file.
const guardedPaths = new WeakMap<Places, Guarded>();

/** By name, and by where each leads: start-up files are often links into a repository of them. */
function guardedIn(places: Places): Guarded {
	const inHome = (names: string[]) =>
		names.flatMap(name => {
			const file = path.join(places.home, name);
			return existsSync(file) ? [file, realpathSync.native(file)] : file;
		});
	const guarded = guardedPaths.get(places) ?? {
		hidden: [...inHome(credentialPaths), ...places.own],
		startUp: inHome(startUpFiles),
	};
	guardedPaths.set(places, guarded);
	return guarded;
}

export function concernsOf(file: string, access: 'read' | 'write', places: Places): Concern[] {
	const {project, outputs} = places;
	if (access === 'read' && outputs && isWithin(outputs, file)) return [];
	const inside = isWithin(project, file);
	const concerns: Concern[] = inside ? [] : ['outside'];
	const {hidden, startUp} = guardedIn(places);
	const isPrivate = under(hidden, file);
	if (access === 'read') return isPrivate || isSecretName(path.basename(file)) ? [...concerns, 'secret'] : concerns;
	const parts = withSlashes(inside ? path.relative(project, file) : file).split('/');
	const isProtected = parts.some(isProtectedName);
	return isPrivate || isProtected || under(startUp, file) ? [...concerns, 'protected'] : concerns;
}
