import {existsSync} from 'node:fs';
import path from 'node:path';
import type * as z from 'zod/mini';
import {isWithin} from '../base/paths.ts';
import {projectFolders, realLocation} from '../files/location.ts';
import {readConfig} from '../settings/configFile.ts';
import {userSettingsPath} from '../settings/settings.ts';
import type {Host, Origin} from './extension.ts';

export type SettingsOrigin = Origin & {isInklings: boolean};

/** The settings files that exist: the user's, then the project's. */
export function settingsFiles({settings, permissions: {places}}: Host): SettingsOrigin[] {
	const usersClaude = path.join(places.home, '.claude', 'settings.json');
	const inProject = ['.claude/settings.json', '.claude/settings.local.json', '.inkling/settings.json']
		.map(name => ({path: path.join(places.project, name), isInklings: name.startsWith('.inkling')}))
		.filter(file => file.path !== usersClaude && existsSync(file.path));
	const own = [
		{path: usersClaude, isInklings: false},
		{path: userSettingsPath(settings.folders), isInklings: true},
	];
	return [
		...own.filter(file => existsSync(file.path)),
		...inProject.map(file => ({...file, boundary: projectFolders(places)[0]})),
	];
}

export const leadsOut = ({path: file, boundary}: Origin) =>
	boundary !== undefined && !isWithin(boundary, realLocation(file));

/** What each settings file says of `schema`. A broken one says nothing, and is reported when its rules are read. */
export function settingsIn<Values>(host: Host, schema: z.ZodMiniType<Values>): Array<Values & {origin: Origin}> {
	return settingsFiles(host).flatMap(origin => {
		try {
			return leadsOut(origin) ? [] : [{...readConfig(origin.path, schema), origin}];
		} catch {
			return [];
		}
	});
}
