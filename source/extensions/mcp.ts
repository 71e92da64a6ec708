import {existsSync} from 'node:fs';
import path from 'node:path';
import {userSettingsPath} from '../settings/settings.ts';
import type {Finder} from './extension.ts';
import {type ServerSource, sourceInProject} from './mcp/sources.ts';

export const findMcpServers: Finder = async host => {
	const {settings, reports} = host;
	const report = {
		description: 'Show the MCP servers, and try failed ones again',
		rows: (): Array<[string, string]> => [['No servers', 'Add them to .mcp.json, or to mcpServers in your settings.']],
	};
	reports.set('mcp', report);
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
	const extensions = sources.map(source => set.extensionFor(source));
	if (set.rows().length > 0) report.rows = () => set.report();
	return extensions;
};
