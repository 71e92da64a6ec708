import path from 'node:path';
import * as z from 'zod/mini';
import {messageOf} from '../../protocol/errors.ts';
import type {Events} from '../../protocol/events.ts';
import {readConfig} from '../../settings/configFile.ts';

/** The `mcpServers` of one file, unchecked. */
export type ServerSource = {label: string; isProject: boolean; servers?: unknown};

export function sourceInProject(project: string, label: string, events: Events): ServerSource {
	const source = {label, isProject: true};
	// A broken settings file is reported by whoever reads the settings.
	const isOurs = label === '.mcp.json';
	try {
		const values = readConfig(path.join(project, label), z.record(z.string(), z.unknown()));
		if (isOurs && !values.mcpServers && Object.keys(values).some(key => key !== '$schema'))
			events.warn(`${label} has no "mcpServers", which is where its servers must be.`);
		return {...source, servers: values.mcpServers};
	} catch (error) {
		if (isOurs) events.warn(messageOf(error));
		return source;
	}
}
