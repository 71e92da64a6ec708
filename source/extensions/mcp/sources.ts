import path from 'node:path';
import * as z from 'zod/mini';
import {messageOf} from '../../base/errors.ts';
import {readConfig} from '../../settings/configFile.ts';
import type {Host} from '../extension.ts';
import {settingsIn} from '../settingsFiles.ts';

/** The `mcpServers` of one file, unchecked. */
export type ServerSource = {label: string; isProject: boolean; servers?: unknown; disabled?: string[]};

const switches = z.object({disabledMcpjsonServers: z._default(z.array(z.string()), [])});

export function sourceInProject(label: string, host: Host): ServerSource {
	const {events, settings} = host;
	const source = {label, isProject: true};
	// A broken settings file is reported by whoever reads the settings.
	const isOurs = label === '.mcp.json';
	try {
		const values = readConfig(path.join(settings.project, label), z.record(z.string(), z.unknown()));
		if (isOurs && !values.mcpServers && Object.keys(values).some(key => key !== '$schema'))
			events.warn(`${label} has no "mcpServers", which is where its servers must be.`);
		const disabled = isOurs ? settingsIn(host, switches).flatMap(file => file.disabledMcpjsonServers) : [];
		return {...source, servers: values.mcpServers, disabled};
	} catch (error) {
		if (isOurs) events.warn(messageOf(error));
		return source;
	}
}
