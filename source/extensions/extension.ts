import {existsSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import type {Events} from '../base/events.ts';
import {isWithin, withSlashes} from '../base/paths.ts';
import {projectFolders} from '../files/location.ts';
import type {Permissions} from '../permissions/permissions.ts';
import type {TrustRequest} from '../permissions/trust.ts';
import type {Origin} from '../settings/files.ts';
import type {Settings} from '../settings/settings.ts';
import type {Executor} from '../toolkit/executor.ts';
import type {Plugin, PromptCommand} from '../toolkit/plugin.ts';
import type {ToolLookup} from '../toolkit/registry.ts';
import type {Workspace} from '../toolkit/workspace.ts';

/** What a plugin may look at and ask for. What it adds, it returns. */
export type PluginContext = Readonly<{
	settings: Readonly<Settings>;
	events: Pick<Events, 'emit' | 'warn' | 'inform'>;
	permissions: Permissions;
	workspace: Workspace;
	executor: Pick<Executor, 'runTool'>;
	registry: ToolLookup;
	commands: ReadonlyMap<string, PromptCommand>;
	history: Readonly<{conversation: {id: string; file: string}; openedBy: 'startup' | 'resume' | 'clear'}>;
	/** Fires when the assistant starts to close. */
	closing: AbortSignal;
	/** Says that a plugin's `tools` would now give something else. */
	refreshTools(): void;
}>;

/** Something found in the user's or the project's files. Finding it runs nothing; `activate` may. */
export type Extension = {
	/** Present when it has to wait for the user's trust. */
	trust?: TrustRequest;
	/** The lines of the request's summary that hold even without trust. */
	inForce?: string[];
	/** Names it, if it checks or blocks a turn's work. A turn that goes without it is no success. */
	guard?: string;
	// biome-ignore lint/suspicious/noConfusingVoidType: a part of a plugin has none of its own to give
	activate(): Plugin | void | Promise<Plugin>;
};

/** Looks for one kind of extension. It must cost next to nothing when there is none. */
export type Finder = (context: PluginContext) => Promise<Extension[]>;

/** The folders called `name` in Inkling's own places and in those of `others`, such as `.claude`. The last wins. */
export function foldersCalled(name: string, others: string[], {permissions, settings}: PluginContext): Origin[] {
	const {places} = permissions;
	const own = [...others.map(other => path.join(places.home, other, name)), path.join(settings.folders.config, name)];
	const folders = projectFolders(places);
	const inProject = folders.flatMap(folder => [...others, '.inkling'].map(other => path.join(folder, other, name)));
	return [
		...own.map(folder => ({path: folder})),
		...inProject.filter(folder => !own.includes(folder)).map(folder => ({path: folder, boundary: folders[0]})),
	].filter(origin => existsSync(origin.path));
}

export function labelFor({path: file, boundary, label}: Origin, {permissions: {places}}: PluginContext): string {
	if (label) return label;
	if (boundary) return withSlashes(path.relative(places.project, file));
	return isWithin(places.home, file) ? `~/${withSlashes(path.relative(places.home, file))}` : file;
}

export function warnSkipped(origin: Origin, error: unknown, context: PluginContext): undefined {
	context.events.warn(`Skipped ${labelFor(origin, context)}: ${messageOf(error).replace(/\.$/, '')}.`);
}
