import {existsSync} from 'node:fs';
import path from 'node:path';
import {userSettingsPath} from '../settings/settings.ts';
import type {Finder} from './extension.ts';
import {type ServerSource, sourceInProject} from './mcp/sources.ts';

export const findMcpServers: Finder = async host => {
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
