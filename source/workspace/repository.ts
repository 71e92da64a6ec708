import path from 'node:path';
import {unlessMissing} from '../protocol/errors.ts';
import {isWithin} from '../protocol/paths.ts';
import {isPlaceholder} from './placeholder.ts';

/** Whether a folder is the top of a git repository, or of one of its worktrees. */
export const hasGit = (folder: string): boolean =>
	unlessMissing(() => isPlaceholder(path.join(folder, '.git'))) === false;

/** From the repository's root down to the project. A repository that holds the home folder does not count. */
export function projectFolders({project, home}: {project: string; home: string}): [root: string, ...rest: string[]] {
	const below: string[] = [];
	for (let folder = project; !isWithin(folder, home); folder = path.dirname(folder)) {
		if (hasGit(folder)) return [folder, ...below];
		if (path.dirname(folder) === folder) break;
		below.unshift(folder);
	}
	return [project];
}
