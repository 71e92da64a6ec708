import {validateHeaderName, validateHeaderValue} from 'node:http';
import path from 'node:path';
import * as z from 'zod/mini';
import {isRecord} from '../../base/json.ts';
import {validate} from '../../base/validate.ts';
import type {Program} from '../../exec/process.ts';
import {providerKeyTest} from '../../model/providerKeys.ts';
import type {Environment, Settings} from '../../settings/settings.ts';

export type LocalServer = Program & {cwd: string; env: Environment};
export type RemoteServer = {type: 'http' | 'sse'; url: URL; headers: Record<string, string>};
export type Launch = LocalServer | RemoteServer;

const text = z.pipe(z.union([z.string(), z.number(), z.boolean()], 'must be text'), z.transform(String));
const textMap = z._default(z.record(z.string(), text), {});
const filled = z.string().check(z.trim(), z.minLength(1, 'must not be empty'));

const local = z.object({
	command: filled,
	args: z._default(z.array(text), []),
	env: textMap,
	cwd: z.optional(z.string()),
});
const remote = z.object({url: filled, headers: textMap});

/** A server as its file gives it, before variables are expanded. Keys that only other programs know are ignored. */
export type Entry = z.infer<typeof local> | (z.infer<typeof remote> & Pick<RemoteServer, 'type'>);

export function readEntry(given: unknown): Entry {
	if (!isRecord(given)) throw new Error('it must be an object with a command or a url');
	const type = String(given.type ?? ('url' in given ? 'http' : 'stdio'))
		.trim()
		.toLowerCase()
		.replace(/^streamable[-_]?/, '');
	if (type === 'stdio') return validate(local, given);
	if (type === 'http' || type === 'sse') return {...validate(remote, given), type};
	throw new Error(`its type must be stdio, http or sse, not ${JSON.stringify(given.type)}`);
}

const asWord = (word: string) => (/^[\w@%+=:,./${}~-]+$/.test(word) ? word : JSON.stringify(word));

/** What would run, for the user to judge. Variables are left unexpanded, so it shows no secret. */
export function describeEntry(entry: Entry): string[] {
	const details = (kind: string, values: Record<string, string>) =>
		Object.entries(values).map(([name, value]) => `  ${kind} ${asWord(name)}=${asWord(value)}`);
	if ('url' in entry) return [asWord(entry.url), ...details('header', entry.headers)];
	const place = entry.cwd ? [`  in ${asWord(entry.cwd)}`] : [];
	return [[entry.command, ...entry.args].map(asWord).join(' '), ...place, ...details('env', entry.env)];
}

/** Expands `${VAR}` and `${VAR:-default}`. A provider's key goes only to a server of the user's own that names it. */
export function launchOf(entry: Entry, isProject: boolean, settings: Settings): Launch {
	const isProviderKey = providerKeyTest(settings);
	const expand = (value: string) =>
		value.replace(/\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g, (_whole, name: string, fallback?: string) => {
			const found = name === 'CLAUDE_PROJECT_DIR' ? settings.project : settings.env[name];
			if (isProject && isProviderKey(name, found))
				throw new Error(`a project's server may not read ${name}, which holds a model provider's key`);
			const chosen = found || (fallback ?? found);
			if (chosen === undefined) throw new Error(`the environment variable ${name} is not set`);
			return chosen;
		});
	const expandAll = (values: Record<string, string>) =>
		Object.fromEntries(Object.entries(values).map(([name, value]) => [name, expand(value)]));

	if ('command' in entry) {
		const inherited = Object.entries(settings.env).filter(([name, value]) => !isProviderKey(name, value));
		return {
			file: expand(entry.command),
			args: entry.args.map(expand),
			cwd: path.resolve(settings.project, expand(entry.cwd ?? '')),
			env: {...Object.fromEntries(inherited), ...expandAll(entry.env)},
		};
	}
	const [address, headers] = [expand(entry.url), expandAll(entry.headers)];
	if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error(`${entry.url} is not an HTTP address`);
	// These errors name the header, where the client's would quote its value.
	for (const [name, value] of Object.entries(headers)) {
		validateHeaderName(name);
		validateHeaderValue(name, value.trim());
	}
	return {type: entry.type, url: new URL(address), headers};
}
