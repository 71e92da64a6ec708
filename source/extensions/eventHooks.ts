import * as z from 'zod/mini';
import {readConfig} from '../settings/configFile.ts';
import type {Finder} from './extension.ts';
import type {Origin} from './origins.ts';
import {leadsOut, settingsFiles} from './settingsFiles.ts';

const hookSettings = z.object({hooks: z.optional(z.unknown()), disableAllHooks: z.optional(z.unknown())});

function settingsIn(origin: Origin) {
	try {
		return leadsOut(origin) ? [] : [{origin, ...readConfig(origin.path, hookSettings)}];
	} catch {
		// It has been reported, when its rules were read.
		return [];
	}
}

export const findEventHooks: Finder = async host => {
	const files = settingsFiles(host).flatMap(settingsIn);
	// A project can turn off its own hooks, but not the user's.
	const isOff = ({boundary}: Origin) =>
		files.some(file => file.disableAllHooks === true && (boundary || !file.origin.boundary));
	const withHooks = files.filter(file => file.hooks && !isOff(file.origin));
	return withHooks.length > 0 ? (await import('./hooks/extension.ts')).hooksIn(withHooks, host) : [];
};
