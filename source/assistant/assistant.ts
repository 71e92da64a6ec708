import {CommandTools, FileTools} from '../../tools/index.ts';
import {addSubagents} from '../../tools/subagent.ts';
import {Events} from '../base/events.ts';
import type {Host, Participant} from '../extensions/extension.ts';
import {extend} from '../extensions/load.ts';
import {connect} from '../model/connect.ts';
import {Permissions} from '../permissions/permissions.ts';
import {parseRule} from '../permissions/rules.ts';
import {loadSettings, type Overrides, type Settings} from '../settings/settings.ts';
import {findTool} from '../toolkit/arguments.ts';
import {Executor} from '../toolkit/executor.ts';
import {ToolRegistry} from '../toolkit/registry.ts';
import {type AnyTool, isPackage, nameOf, type ToolPackage} from '../toolkit/styles.ts';
import {resultLimit} from '../toolkit/tool.ts';
import {openWorkspace, type Workspace} from '../toolkit/workspace.ts';
import {type Briefing, Chat} from './chat.ts';
import {TurnSupervisor} from './checks.ts';
import {History} from './history.ts';
import {builtInPrompts} from './prompts.ts';
import {systemPrompt} from './systemPrompt.ts';

/** A Chat and an executor, assembled from settings. */
export class Assistant {
	readonly settings: Settings;
	readonly events = new Events();
	readonly registry = new ToolRegistry();
	readonly prompts = builtInPrompts();
	readonly instructions: string[] = [];
	readonly participants: Participant[] = [];
	readonly reports: Host['reports'] = {};
	readonly permissions: Permissions;
	readonly workspace: Workspace;
	readonly executor: Executor;
	readonly chat: Chat;
	readonly history: History;
	#ready?: Promise<void>;

	constructor(settings: Settings) {
		const {events, registry} = this;
		this.settings = settings;
		this.permissions = new Permissions(settings, events);
		this.workspace = openWorkspace(settings.project, settings.env, events);
		registry.add(new FileTools()).add(new CommandTools());
		this.executor = new Executor({
			registry,
			events,
			workspace: this.workspace,
			permissions: this.permissions,
			interceptors: this.participants,
		});
		this.chat = new Chat({
			settings,
			events,
			model: connect(settings, events),
			supervisor: new TurnSupervisor(this),
			briefing: window => this.briefing(window),
			beforeCompacting: async (trigger, signal) => {
				for (const participant of this.participants) await participant.beforeCompacting?.(trigger, signal);
			},
		});
		this.executor.limit = () => Math.min(resultLimit, this.chat.window.resultLimit);
		this.history = new History(this.chat, this.workspace, settings.folders.data);
		addSubagents(this);
	}

	/** Loads the user's and the project's own set-up, once. The first request waits for it. */
	ready(): Promise<void> {
		this.#ready ??= extend(this);
		return this.#ready;
	}

	/** Stops the turn, and ends whatever the set-up started. */
	async close(): Promise<void> {
		this.chat.interrupt();
		await Promise.allSettled(this.participants.splice(0).map(participant => participant.close?.()));
		this.history.conversation.close();
	}

	/** What a model is told before the conversation. A subagent has a narrower `registry`, and a `role`. */
	async briefing(window: number | undefined, registry = this.registry, role = ''): Promise<Briefing> {
		const {permissions, settings} = this;
		const {overview} = this.history.conversation.header;
		const readOnly = () => registry.definitions().flatMap(tool => (tool.readOnly ? tool.name : []));
		const offered = permissions.mode === 'plan' ? registry.createScoped(readOnly()) : registry;
		let tools = offered.definitions();
		for (const participant of this.participants) tools = (await participant.offer?.(tools, window)) ?? tools;
		const tutorials = registry.createScoped(tools.map(tool => tool.name)).tutorials();
		return {
			system: systemPrompt({
				project: settings.project,
				mode: permissions.mode,
				additions: [overview && `Files: ${overview}`, ...this.instructions, tutorials, role],
			}),
			tools,
			isTool: name => findTool(registry, name) !== undefined,
		};
	}
}

/** `tools` are your program's own, so they run without asking. */
export function createAssistant({
	tools = [],
	...overrides
}: Overrides & {tools?: Array<AnyTool | ToolPackage>} = {}): Assistant {
	const assistant = new Assistant(loadSettings(overrides));
	const allow = (tool: AnyTool) => void assistant.permissions.rules.allow.push(parseRule(nameOf(tool)));
	for (const item of tools) {
		assistant.registry.add(item);
		(isPackage(item) ? item.tools() : [item]).forEach(allow);
		if (isPackage(item)) item.watch?.(allow);
	}
	return assistant;
}
