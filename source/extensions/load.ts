import {existsSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import {oneLine} from '../base/text.ts';
import {idleRules} from '../permissions/rules.ts';
import type {SettingsSource} from '../settings/files.ts';
import type {Plugin} from '../toolkit/plugin.ts';
import {type Extension, type Finder, foldersCalled, type PluginContext} from './extension.ts';
import {findInstructions} from './instructions/find.ts';
import {findProjectSettings} from './projectSettings.ts';

// Each finder loads the code for its kind only once it has seen that there is something to read.

const findSkills: Finder = async context => {
	const folders = foldersCalled('skills', ['.claude', '.agents'], context);
	return folders.length > 0 ? (await import('./skills/skills.ts')).skillsIn(folders, context) : [];
};

const findCommands: Finder = async context => {
	const folders = foldersCalled('commands', ['.claude'], context);
	return folders.length > 0 ? (await import('./commands/commands.ts')).commandsIn(folders, context) : [];
};

const findEventHooks: Finder = async context => {
	const {files, overrides} = context.settings;
	// A project can turn off its own hooks, but not the user's, and no file turns off a program's.
	const isOff = ({boundary}: SettingsSource) =>
		files.some(file => file.values.disableAllHooks === true && (boundary || !file.boundary));
	const sources = [...files.filter(file => !isOff(file)), overrides].filter(source => source.values.hooks);
	return sources.length > 0 ? (await import('./eventHooks/find.ts')).hooksIn(sources, context) : [];
};

const findToolFolders: Finder = async context => {
	const {folders, project} = context.settings;
	const places = [
		{root: folders.config, isProject: false},
		{root: path.join(project, '.inkling'), isProject: true},
	].filter(({root}) => ['tools', 'resources'].some(name => existsSync(path.join(root, name))));
	if (places.length === 0) return [];
	const {extensionAt} = await import('./toolFolders.ts');
	return Promise.all(places.map(place => extensionAt(place, context)));
};

const findMcpServers: Finder = async context => {
	const {files, overrides, project} = context.settings;
	const isWanted =
		[...files, overrides].some(source => source.isInklings && source.values.mcpServers !== undefined) ||
		existsSync(path.join(project, '.mcp.json'));
	return isWanted ? (await import('./mcp/serverSet.ts')).serversIn(context) : [];
};

/** A saved trust is a digest of their requests in this order. */
const finders = [
	findProjectSettings,
	findInstructions,
	findSkills,
	findCommands,
	findEventHooks,
	findToolFolders,
	findMcpServers,
];

/** The kinds that decide what a call may do. */
export const guardFinders = [findProjectSettings, findEventHooks];

async function settleTrust(extensions: Extension[], {settings, permissions, events}: PluginContext): Promise<boolean> {
	const requests = extensions.flatMap(extension => extension.trust ?? []);
	const waiting = extensions.flatMap(
		({trust, inForce}) => trust?.summary.filter(line => !inForce?.includes(line)) ?? [],
	);
	if (waiting.length === 0) return true;
	const {isTrusted} = await import('../permissions/trust.ts');
	if (await isTrusted(requests, settings, permissions.approvals, events)) return true;
	const headings = waiting.filter(line => !line.startsWith(' '));
	const skipped = oneLine(headings.join('; '), 160);
	events.warn(`Skipped this project's own set-up, which is not trusted (${skipped}). Pass --trust to use it.`);
	return false;
}

const announcing = (skippedGuards: string[], {events}: PluginContext): Plugin => ({
	onTurnStart() {
		for (const guard of skippedGuards) events.emit({type: 'guard_skipped', guard});
	},
});

/**
 * Finds the user's and the project's own set-up, asks for trust, and yields the plugins one by one, so that each sees
 * what those before it added. One broken part is reported, and the rest still loads.
 */
export async function* loadExtensions(context: PluginContext, wanted = finders): AsyncIterable<Plugin> {
	const {events, permissions, registry, closing: signal} = context;
	const report = (error: unknown): Extension[] => {
		events.warn(messageOf(error));
		return [];
	};
	const found = await Promise.all(finders.map(find => find(context).catch(report)));
	const isTrusted = !signal.aborted && (await settleTrust(found.flat(), context));
	for (const extension of wanted.flatMap(find => found[finders.indexOf(find)] ?? [])) {
		if (signal.aborted) return;
		try {
			const plugin = (isTrusted || !extension.trust) && (await extension.activate());
			if (plugin) yield plugin;
		} catch (error) {
			report(error);
		}
	}
	const skippedGuards = isTrusted ? [] : found.flat().flatMap(({trust, guard}) => (trust && guard) || []);
	if (skippedGuards.length > 0) yield announcing(skippedGuards, context);
	for (const {text} of idleRules(permissions.rules, registry.list()))
		events.warn(`The rule ${text} does nothing: there is no such tool here.`);
}
