import {mkdirSync, readFileSync, realpathSync, statSync, writeFileSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../../protocol/errors.ts';
import {isWithin} from '../../protocol/paths.ts';
import type {Environment} from '../../settings/folders.ts';
import type {Confiner, Limits} from './confinement.ts';
import {holdAbsentPath} from './placeholders.ts';

/** bubblewrap takes 9,000 arguments, and slows with each mount. */
const mountLimit = 1000;

const statOf = (file: string) => unlessFailing(() => statSync(file));

const existing = (files: Array<string | undefined>) => [
	...new Set(files.flatMap(file => (file && path.isAbsolute(file) && statOf(file) ? realpathSync.native(file) : []))),
];

const under = (folders: string[], file: string) => folders.some(folder => isWithin(folder, file));

const outermost = (files: string[]) => files.filter(file => !files.some(other => file.startsWith(other + path.sep)));

/** A read-only mount does not stop a connection to a socket, and the server behind one is not confined. */
function listeningSockets(): string[] {
	const bound = readFileSync('/proc/net/unix', 'utf8').matchAll(/^(?:\S+ +){7}(\/.*)$/gm);
	return existing([...new Set([...bound].map(([, file]) => file))]).filter(file => statOf(file)?.isSocket());
}

/** Between the project and a path in it. As mount points, they cannot be renamed to get that path out of the way. */
function foldersAbove(file: string, project: string): string[] {
	const parent = path.dirname(file);
	return parent !== project && isWithin(project, parent) ? [...foldersAbove(parent, project), parent] : [];
}

/** What is mounted over hidden files and over placeholders. The `.gitignore` makes `git clean` pass them by. */
function standIns(folder: string): {unreadable: string; vacant: string} {
	const [unreadable, vacant] = [path.join(folder, 'unreadable'), path.join(folder, 'vacant')];
	if (mkdirSync(vacant, {recursive: true})) {
		writeFileSync(unreadable, '', {mode: 0});
		writeFileSync(path.join(vacant, '.gitignore'), '*\n');
	}
	return {unreadable, vacant};
}

/** Later mounts cover earlier ones. */
function mounts(limits: Limits, placeholders: string[], env: Environment): string[] {
	const {project, home, temp} = limits;
	const {unreadable, vacant} = standIns(limits.folder);
	const emptied = outermost(existing(['/tmp', '/var/tmp', '/run', '/var/run', env.XDG_RUNTIME_DIR]));
	// A project or home inside one of those keeps its surroundings, so that a write beside it fails as it would elsewhere.
	const surroundings = emptied.flatMap(folder =>
		[project, home]
			.filter(file => file.startsWith(folder + path.sep))
			.map(file => path.join(folder, path.relative(folder, file).split(path.sep)[0] ?? '')),
	);
	const programs = existing(env.PATH?.split(path.delimiter) ?? []).map(folder =>
		path.basename(folder) === 'bin' && !emptied.includes(path.dirname(folder)) ? path.dirname(folder) : folder,
	);
	const kept = outermost(
		existing([...surroundings, ...programs]).filter(folder => under(emptied, folder) && !emptied.includes(folder)),
	);
	const isVisible = (file: string) => under([project, ...kept], file) || !under(emptied, file);
	const hidden = outermost(existing([...limits.hidden, ...listeningSockets()]).filter(isVisible));
	const readOnly = existing(limits.readOnly).filter(file => isWithin(project, file));
	if (hidden.length + readOnly.length > mountLimit)
		throw new Error(`the project has over ${mountLimit} secret or protected files`);
	const pinned = new Set([...readOnly, ...hidden].flatMap(file => foldersAbove(file, project)));
	const hiddenFolders = hidden.filter(file => statOf(file)?.isDirectory());
	return [
		['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc'],
		emptied.map(folder => (folder.endsWith('/tmp') ? ['--bind', temp, folder] : ['--tmpfs', folder])),
		// NixOS keeps its programs behind this link.
		['/run/current-system', ...kept].map(folder => ['--ro-bind-try', folder, folder]),
		[project, ...pinned].map(folder => ['--bind', folder, folder]),
		readOnly.map(file => ['--ro-bind', placeholders.includes(file) ? vacant : file, file]),
		hidden.map(file =>
			hiddenFolders.includes(file) ? ['--tmpfs', file] : ['--ro-bind', limits.shown.get(file) ?? unreadable, file],
		),
		[...limits.shown].map(([file, view]) => (under(hiddenFolders, file) ? ['--ro-bind-try', view, file] : [])),
		hiddenFolders.map(folder => ['--remount-ro', folder]),
	].flat(2);
}

function environmentInside(env: Environment, lacksRepository: boolean): Environment {
	// Version managers put links to their programs under /run.
	const PATH = env.PATH?.split(path.delimiter).map(
		folder => (folder.startsWith('/run/') && existing([folder])[0]) || folder,
	);
	// Go cannot build without a cache to write in, and would take the placeholder for a broken repository.
	const GOFLAGS = lacksRepository ? `${env.GOFLAGS ?? ''} -buildvcs=false`.trim() : env.GOFLAGS;
	return {...env, PATH: PATH?.join(path.delimiter), TMPDIR: '/tmp', GOCACHE: '/tmp/go-build', GOFLAGS};
}

/**
 * There is no `--new-session`, since programs start with no terminal, and no `--die-with-parent`: staying in the
 * command's session lets leftovers be noticed, and be asked to end before they are killed.
 */
export const bubblewrap =
	(file: string): Confiner =>
	(program, outerEnv, limits) => {
		const held = new Map<string, () => void>();
		const release = () => {
			for (const letGo of held.values()) letGo();
		};
		try {
			for (const absent of limits.readOnly.filter(each => path.dirname(each) === limits.project)) {
				const letGo = holdAbsentPath(absent);
				if (letGo) held.set(absent, letGo);
			}
			const env = environmentInside(outerEnv, held.has(path.join(limits.project, '.git')));
			// bubblewrap itself is not confined, so the loader's variables take effect only inside.
			const loader = Object.entries(env).flatMap(([name, value]) =>
				name.startsWith('LD_') && value !== undefined ? ['--setenv', name, value] : [],
			);
			const args = [
				...['--unshare-all', '--cap-drop', 'ALL', ...mounts(limits, [...held.keys()], env), ...loader],
				...['--chdir', limits.project, '--', program.file, ...program.args],
			];
			const withoutLoader = Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith('LD_')));
			return {program: {file, args}, env: withoutLoader, release};
		} catch (error) {
			release();
			throw error;
		}
	};
