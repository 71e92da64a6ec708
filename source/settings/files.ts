import {existsSync} from 'node:fs';
import path from 'node:path';
import * as z from 'zod/mini';
import {messageOf, unlessFailing} from '../base/errors.ts';
import {isRecord} from '../base/json.ts';
import {isWithin} from '../base/paths.ts';
import {projectFolders, realLocation} from '../files/location.ts';
import {readConfig, salvageConfig} from './configFile.ts';

/** A file or folder of set-up. A project's has a `boundary`, which nothing that it pulls in may leave. */
export type Origin = {
	path: string;
	boundary?: string /** In place of the path, for what is no file. */;
	label?: string;
};

/** One settings file, read once. Each part of Inkling checks the keys that it uses. */
export type SettingsSource = Origin & {
	isInklings: boolean;
	/** Empty if the file cannot be used. */
	values: Record<string, unknown>;
	/** Why it cannot be used. */
	problem?: string;
	/** Rules that only restrict need no trust, and hold even when the rest of their file is broken. */
	restrictions?: {deny?: unknown; ask?: unknown};
	/** For a file above the project: where the paths in its rules start from. */
	folder?: string;
};

export const anyObject = z.record(z.string(), z.unknown());

function readSource(origin: Origin, isInklings: boolean): SettingsSource {
	const restrictionsIn = (values?: Record<string, unknown>) =>
		isRecord(values?.permissions) ? values.permissions : {};
	try {
		if (origin.boundary && !isWithin(origin.boundary, realLocation(origin.path)))
			throw new Error(`Skipped ${origin.path}: it leads out of the project.`);
		const values = readConfig(origin.path, anyObject);
		return {...origin, isInklings, values, restrictions: restrictionsIn(values)};
	} catch (error) {
		const restrictions = restrictionsIn(unlessFailing(() => salvageConfig(origin.path)));
		return {...origin, isInklings, values: {}, problem: messageOf(error), restrictions};
	}
}

function sourcesIn(folder: string, boundary: string, except?: string): SettingsSource[] {
	return ['.claude/settings.json', '.claude/settings.local.json', '.inkling/settings.json']
		.map(name => ({file: path.join(folder, name), isInklings: name.startsWith('.inkling')}))
		.filter(({file}) => file !== except && existsSync(file))
		.map(({file, isInklings}) => readSource({path: file, boundary}, isInklings));
}

/** Claude Code's user settings, then Inkling's, which are read already, then the project's files. */
export function readSettingsSources(project: string, home: string, own: SettingsSource): SettingsSource[] {
	const usersClaude = path.join(home, '.claude', 'settings.json');
	return [
		...(existsSync(usersClaude) ? [readSource({path: usersClaude}, false)] : []),
		own,
		...sourcesIn(project, projectFolders({project, home})[0], usersClaude),
	];
}

export function readSourcesAbove(project: string, home: string): SettingsSource[] {
	const folders = projectFolders({project, home});
	return folders.slice(0, -1).flatMap(folder => sourcesIn(folder, folders[0]).map(source => ({...source, folder})));
}
