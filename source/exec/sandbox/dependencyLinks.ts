// Dependencies that the user has linked into the project, as `npm link` does, or a `.venv` that is kept elsewhere.
import {lstatSync, readdirSync, readlinkSync, realpathSync, statSync} from 'node:fs';
import path from 'node:path';
import {unlessFailing} from '../../base/errors.ts';
import {isWithin} from '../../base/paths.ts';
import {hasGit, projectFolders} from '../../files/location.ts';
import {credentialPaths, type Places} from '../../files/places.ts';
import {existing, isUnderAny, sharedFolders} from './surroundings.ts';
import {type Confine, outputOf} from './tracked.ts';

/** `target` is as the link names it, which may be another link. */
type Link = {file: string; target: string; real: string};

function entriesOf(folder: string): string[] {
	// What is in a linked folder was not put there by the user, for this project.
	const names = unlessFailing(() => (lstatSync(folder).isDirectory() ? readdirSync(folder) : [])) ?? [];
	return names.map(name => path.join(folder, name));
}

function candidatesIn(folder: string): string[] {
	const packages = entriesOf(path.join(folder, 'node_modules'));
	const scoped = packages.filter(file => path.basename(file).startsWith('@')).flatMap(entriesOf);
	return [...['.venv', 'venv', 'node_modules'].map(name => path.join(folder, name)), ...packages, ...scoped];
}

/** It goes by the link's change time, which no command can set. */
function folderLinkAt(file: string, madeBefore: number): Link | undefined {
	const stats = lstatSync(file, {throwIfNoEntry: false});
	if (!stats?.isSymbolicLink() || Math.floor(stats.ctimeMs) > madeBefore || !statSync(file).isDirectory())
		return undefined;
	return {file, target: path.resolve(path.dirname(file), readlinkSync(file)), real: realpathSync.native(file)};
}

/** A link that came with the repository is its author's choice. If git cannot tell, all count as tracked. */
function untracked(links: Link[], root: string, git: string | undefined, confine: Confine): Link[] {
	if (links.length === 0 || !hasGit(root)) return links;
	const nameOf = ({file}: Link) => path.relative(root, file);
	const query = ['-c', 'core.fsmonitor=false', '--literal-pathspecs', 'ls-files', '-z', '--recurse-submodules', '--'];
	const output = git && outputOf(confine({file: git, args: [...query, ...links.map(nameOf)]}), root, '');
	if (!output) return [];
	const tracked = output.toString().split('\0');
	return links.filter(link => !tracked.includes(nameOf(link)));
}

/** The folders outside the repository that its dependency links lead to, by each path that is needed to reach them. */
export function linkedDependencies(
	places: Places,
	startedAt: number,
	git: string | undefined,
	confine: Confine,
): string[] {
	const folders = projectFolders(places);
	const [root] = folders;
	const credentials = credentialPaths.map(name => path.join(places.home, name));
	const guarded = [...credentials, ...existing(credentials), ...places.own, root, '/run', '/proc', '/dev'];
	const mayShow = ({real}: Link) =>
		!sharedFolders.has(real) && !isUnderAny(guarded, real) && !guarded.some(file => isWithin(real, file));
	const links = folders.flatMap(candidatesIn).flatMap(file => unlessFailing(() => folderLinkAt(file, startedAt)) ?? []);
	// A command could change where a path in the repository leads.
	const direct = links.filter(link => mayShow(link) && !isWithin(root, link.target));
	return untracked(direct, root, git, confine).flatMap(({target, real}) =>
		existing([target]).includes(real) ? [target, real] : [],
	);
}
