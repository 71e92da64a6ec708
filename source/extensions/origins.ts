import {existsSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../protocol/errors.ts';
import {isWithin, withSlashes} from '../protocol/paths.ts';
import {projectFolders} from '../workspace/repository.ts';
import type {Host} from './extension.ts';

/** A file or folder of set-up. A project's has a `boundary`, which nothing that it pulls in may leave. */
export type Origin = {path: string; boundary?: string};

/** The folders called `name` in Inkling's own places and in those of `others`, such as `.claude`. The last wins. */
export function foldersCalled(name: string, others: string[], {permissions: {places}, settings}: Host): Origin[] {
	const own = [...others.map(other => path.join(places.home, other, name)), path.join(settings.folders.config, name)];
	const folders = projectFolders(places);
	const inProject = folders.flatMap(folder => [...others, '.inkling'].map(other => path.join(folder, other, name)));
	return [
		...own.map(folder => ({path: folder})),
		...inProject.filter(folder => !own.includes(folder)).map(folder => ({path: folder, boundary: folders[0]})),
	].filter(origin => existsSync(origin.path));
}

export function labelFor({path: file, boundary}: Origin, {permissions: {places}}: Host): string {
	if (boundary) return withSlashes(path.relative(places.project, file));
	return isWithin(places.home, file) ? `~/${withSlashes(path.relative(places.home, file))}` : file;
}

export function warnOf(origin: Origin, error: unknown, host: Host): undefined {
	host.events.warn(`Skipped ${labelFor(origin, host)}: ${messageOf(error).replace(/\.$/, '')}.`);
}
