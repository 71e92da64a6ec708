import path from 'node:path';
import {foldName, isWithin, withSlashes} from '../protocol/paths.ts';

/** Real paths. `own` are Inkling's settings, data and cache folders. */
export type Places = {project: string; home: string; own: string[]};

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

const secretName = /^\.env($|\.)|\.env$|^id_(rsa|dsa|ecdsa|ed25519)(_\w+)?$|\.(pem|key|p12|pfx|ppk)$/;
const sampleName = /\.(example|sample|template|dist)(\.|$)/i;

export function isSecretName(name: string): boolean {
	return secretName.test(foldName(name)) && !sampleName.test(name);
}

const comparable = (file: string) => foldName(file) + path.sep;

function under(folders: string[], file: string): boolean {
	const name = comparable(file);
	return folders.some(folder => name.startsWith(comparable(folder)));
}

// Kept, since a recursive search asks about every file.
const privatePaths = new WeakMap<Places, string[]>();

export function concernsOf(file: string, access: 'read' | 'write', places: Places): Concern[] {
	const {project, home, own} = places;
	const inside = isWithin(project, file);
	const concerns: Concern[] = inside ? [] : ['outside'];
	const inHome = (names: string[]) => names.map(name => path.join(home, name));
	const hidden = privatePaths.get(places) ?? [...inHome(credentialPaths), ...own];
	privatePaths.set(places, hidden);
	const isPrivate = under(hidden, file);
	if (access === 'read') return isPrivate || isSecretName(path.basename(file)) ? [...concerns, 'secret'] : concerns;
	const parts = withSlashes(inside ? path.relative(project, file) : file).split('/');
	const isProtected = parts.some(isProtectedName);
	return isPrivate || isProtected || under(inHome(startUpFiles), file) ? [...concerns, 'protected'] : concerns;
}
