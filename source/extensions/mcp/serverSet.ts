import path from 'node:path';
import {withDeadline} from '../../base/async.ts';
import {messageOf} from '../../base/errors.ts';
import {isRecord} from '../../base/json.ts';
import {commandLine} from '../../base/text.ts';
import {readConfig} from '../../settings/configFile.ts';
import {anyObject, type SettingsSource} from '../../settings/files.ts';
import type {Plugin} from '../../toolkit/plugin.ts';
import type {Extension, PluginContext} from '../extension.ts';
import {scriptsIn, trustRequestFor} from '../trustedScripts.ts';
import {describeEntry, type Launch, launchOf, readEntry} from './config.ts';
import {Deferral} from './deferral.ts';
import {Server} from './server.ts';
import {maxServerNameLength} from './tools.ts';

/** The `mcpServers` of one file, unchecked. */
type ServerSource = {label: string; isProject: boolean; servers?: unknown; disabled?: unknown[]};

const defaultWaitSeconds = 10;

/** A first start may well have to download the server. */
const minStartSeconds = 120;

const secondsIn = (milliseconds?: string) =>
	Number(milliseconds) > 0 ? Math.min(Number(milliseconds), 2 ** 31 - 1) / 1000 : undefined;

/** All the servers of one assistant. */
class ServerSet {
	readonly #context: PluginContext;
	readonly #servers = new Map<string, Server>();
	/** Why each server that has not been started has not. */
	readonly #idle = new Map<string, string>();
	readonly #deferral: Deferral;
	readonly #waitSeconds: number;
	#hasWaited = false;

	constructor(context: PluginContext) {
		this.#context = context;
		this.#waitSeconds = secondsIn(context.settings.env.MCP_TIMEOUT) ?? defaultWaitSeconds;
		this.#deferral = new Deferral(context, this.#servers);
	}

	readonly plugin: Plugin = {
		tools: () =>
			[...[...this.#servers.values()].map(server => server.tools), this.#deferral.finder].flatMap(each => each ?? []),
		report: {name: 'mcp', rows: () => this.#report()},
		beforePrompt: (prompt, signal) => this.#waitOnce(signal).then(() => prompt),
		offerTools: (tools, window) => this.#deferral.offer(tools, window),
		close: async () => void (await Promise.all([...this.#servers.values()].map(server => server.close()))),
	};

	/** Reads one file's servers. A broken one is reported, and the others still start. */
	async extensionFor({label, isProject, servers, disabled = []}: ServerSource): Promise<Extension> {
		const {settings, events} = this.#context;
		if (!isRecord(servers)) events.warn(`Skipped mcpServers in ${label}: it must be an object of servers by name.`);
		const usable = Object.entries(isRecord(servers) ? servers : {}).flatMap(([name, given]) => {
			try {
				this.#idle.set(name, 'disabled');
				if (disabled.includes(name) || (isRecord(given) && (given.disabled === true || given.enabled === false)))
					return [];
				if (name.length > maxServerNameLength) throw new Error(`its name is over ${maxServerNameLength} characters`);
				const entry = readEntry(given);
				const launch = launchOf(entry, isProject, settings);
				this.#idle.set(name, 'not started: this project is not trusted');
				return {name, entry, launch, assertTrusted: isProject ? this.#guardOf(launch) : undefined};
			} catch (error) {
				this.#idle.set(name, `skipped: ${messageOf(error)}`);
				events.warn(`Skipped the MCP server ${name} in ${label}: ${messageOf(error)}.`);
				return [];
			}
		});
		const summary = usable.flatMap(({name, entry}) =>
			describeEntry(entry).map((line, index) => (index === 0 ? `MCP server ${name}: ${line}` : line)),
		);
		const limits = {
			startSeconds: Math.max(minStartSeconds, this.#waitSeconds),
			callSeconds: secondsIn(settings.env.MCP_TOOL_TIMEOUT),
		};
		return {
			trust:
				isProject && usable.length > 0
					? trustRequestFor(summary, (await Promise.all(usable.map(({launch}) => this.#scriptsOf(launch)))).flat())
					: undefined,
			activate: () => {
				for (const {name, launch, assertTrusted} of usable) {
					if (this.#servers.has(name)) continue;
					const server = new Server(name, {launch, ...limits, assertTrusted}, this.#context);
					this.#servers.set(name, server);
					void server.start();
				}
			},
		};
	}

	/** Each server's state. Whoever asks may have mended one that failed, which has no tools whose call would start it. */
	#report(): Array<[string, string]> {
		const rows = [...this.#idle].map(([name, why]): [string, string] => [name, this.#servers.get(name)?.status ?? why]);
		const failed = [...this.#servers.values()].filter(server => server.hasFailed);
		for (const server of failed) void server.start();
		if (failed.length > 0) rows.push(['(trying again)', failed.map(server => server.name).join(', ')]);
		return [...rows, ...this.#deferral.rows()];
	}

	async #scriptsOf(launch: Launch): Promise<string[]> {
		if ('url' in launch) return [];
		return scriptsIn([commandLine([launch.file, ...launch.args])], this.#context.settings.project, {}, launch.cwd);
	}

	/** The model may be free to edit a server's script, so trust is checked again before each start. */
	#guardOf(launch: Launch): () => Promise<void> {
		const version = async () => trustRequestFor([], await this.#scriptsOf(launch)).fingerprint;
		const trusted = version();
		return async () => {
			if (this.#context.permissions.mode !== 'full' && (await version()) !== (await trusted))
				throw new Error('its script has changed since it was trusted; restart Inkling to be asked again');
		};
	}

	/** With nobody there, the first prompt may be the only one. A program that hands over servers counts on them too. */
	async #waitOnce(signal: AbortSignal): Promise<void> {
		const {permissions, settings} = this.#context;
		if (this.#hasWaited || (permissions.approvals.interactive && !settings.explicit.has('mcpServers'))) return;
		const starting = () => [...this.#servers.values()].filter(server => server.isStarting);
		signal.throwIfAborted();
		await withDeadline(this.#waitSeconds, signal, () => Promise.all(starting().map(server => server.start()))).catch(
			() => signal.throwIfAborted(),
		);
		this.#hasWaited = true;
		for (const {name} of starting()) {
			this.#context.events.warn(
				`Going on without the MCP server ${name}, which is not ready after ${this.#waitSeconds} s. MCP_TIMEOUT sets the wait, in milliseconds.`,
			);
		}
	}
}

function readMcpJson({settings, events}: PluginContext): ServerSource {
	const source = {label: '.mcp.json', isProject: true};
	try {
		const values = readConfig(path.join(settings.project, source.label), anyObject);
		if (!values.mcpServers && Object.keys(values).some(key => key !== '$schema'))
			events.warn(`${source.label} has no "mcpServers", which is where its servers must be.`);
		const disabled = settings.files.flatMap(file => file.values.disabledMcpjsonServers ?? []);
		return {...source, servers: values.mcpServers, disabled};
	} catch (error) {
		events.warn(messageOf(error));
		return source;
	}
}

export async function serversIn(context: PluginContext): Promise<Extension[]> {
	const {files, overrides, project} = context.settings;
	const sourceIn = ({path: file, label, boundary, values}: SettingsSource): ServerSource => ({
		label: label ?? (boundary ? path.relative(project, file) : file),
		isProject: boundary !== undefined,
		servers: values.mcpServers,
	});
	const own = files.filter(file => file.isInklings).map(sourceIn);
	// Of servers with the same name, the first that may run does.
	const sources = [
		...own.filter(source => source.isProject),
		readMcpJson(context),
		sourceIn(overrides),
		...own.filter(source => !source.isProject),
	].filter(source => source.servers !== undefined);
	const set = new ServerSet(context);
	return [{activate: () => set.plugin}, ...(await Promise.all(sources.map(source => set.extensionFor(source))))];
}
