import * as z from 'zod/mini';
import type {Finder} from './extension.ts';
import type {Origin} from './origins.ts';
import {settingsIn} from './settingsFiles.ts';

const hookSettings = z.object({hooks: z.optional(z.unknown()), disableAllHooks: z.optional(z.unknown())});

export const findEventHooks: Finder = async host => {
	const files = settingsIn(host, hookSettings);
	// A project can turn off its own hooks, but not the user's.
	const isOff = ({boundary}: Origin) =>
		files.some(file => file.disableAllHooks === true && (boundary || !file.origin.boundary));
	const withHooks = files.filter(file => file.hooks && !isOff(file.origin));
	return withHooks.length > 0 ? (await import('./hooks/extension.ts')).hooksIn(withHooks, host) : [];
};
