import {existsSync} from 'node:fs';
import path from 'node:path';
import * as z from 'zod/mini';
import {messageOf} from '../base/errors.ts';
import {oneLine} from '../base/text.ts';
import {idleRules} from '../permissions/rules.ts';
import {userSettingsPath} from '../settings/settings.ts';
import {type Extension, type Finder, foldersCalled, type Host, type Origin} from './extension.ts';
import {findInstructions} from './instructions/plugin.ts';
import {type ServerSource, sourceInProject} from './mcp/sources.ts';
import {findProjectSettings} from './projectSettings.ts';
import {settingsIn} from './settingsFiles.ts';

const findCommands: Finder = async host => {
	const folders = foldersCalled('commands', ['.claude'], host);
	return folders.length > 0 ? (await import('./commands/commands.ts')).commandsIn(folders, host) : [];
};

const hookSettings = z.object({hooks: z.optional(z.unknown()), disableAllHooks: z.optional(z.unknown())});

const findEventHooks: Finder = async host => {
	const files = settingsIn(host, hookSettings);
	// A project can turn off its own hooks, but not the user's.
	const isOff = ({boundary}: Origin) =>
		files.some(file => file.disableAllHooks === true && (boundary || !file.origin.boundary));
	const withHooks = files.filter(file => file.hooks && !isOff(file.origin));
	return withHooks.length > 0 ? (await import('./eventHooks/find.ts')).hooksIn(withHooks, host) : [];
};

const findMcpServers: Finder = async host => {
	const {settings, reports} = host;
	// Of servers with the same name, the first that may run does.
	const sources: ServerSource[] = [
		...[path.join('.inkling', 'settings.json'), '.mcp.json']
			.filter(label => existsSync(path.join(settings.project, label)))
			.map(label => sourceInProject(label, host)),
		...settings.mcpServers.map(servers => ({label: userSettingsPath(settings.folders), isProject: false, servers})),
	].filter(({servers}) => servers !== undefined);
	if (sources.length === 0) return [];
	const {ServerSet} = await import('./mcp/serverSet.ts');
	const set = new ServerSet(host);
	reports.mcp = () => set.report();
	return sources.map(source => set.extensionFor(source));
};

const findSkills: Finder = async host => {
	const folders = foldersCalled('skills', ['.claude', '.agents'], host);
	return folders.length > 0 ? (await import('./skills/skills.ts')).skillsIn(folders, host) : [];
};

const findToolFolders: Finder = async host => {
	const {folders, project} = host.settings;
	const places = [
		{root: folders.config, isProject: false},
		{root: path.join(project, '.inkling'), isProject: true},
	].filter(({root}) => ['tools', 'resources'].some(name => existsSync(path.join(root, name))));
	if (places.length === 0) return [];
	const {extensionAt} = await import('./toolFolders.ts');
	return Promise.all(places.map(place => extensionAt(place, host)));
};

const finders: Finder[] = [
	findProjectSettings,
	findInstructions,
	findSkills,
	findCommands,
	findEventHooks,
	findToolFolders,
	findMcpServers,
];

/** Loads the user's and the project's own set-up. One broken part is reported, and the rest still loads. */
export async function extend(host: Host): Promise<void> {
	const {events, settings, permissions} = host;
	const report = (error: unknown): Extension[] => {
		events.warn(messageOf(error));
		return [];
	};
	const found = (await Promise.all(finders.map(find => find(host).catch(report)))).flat();
	const claims = found.flatMap(extension => extension.claim ?? []);
	const trusted =
		claims.length === 0 ||
		(await (await import('../permissions/trust.ts')).isTrusted(claims, settings, permissions.approvals, events));
	if (!trusted) {
		const skipped = oneLine(
			claims
				.flatMap(claim => claim.summary)
				.filter(line => !line.startsWith(' '))
				.join('; '),
			160,
		);
		events.warn(`Skipped this project's own set-up, which is not trusted (${skipped}). Pass --trust to use it.`);
	}
	for (const extension of found) {
		try {
			if (trusted || !extension.claim) await extension.activate();
		} catch (error) {
			report(error);
		}
	}
	for (const {text} of idleRules(permissions.rules, host.registry.list()))
		events.warn(`The rule ${text} does nothing: there is no such tool here.`);
}
