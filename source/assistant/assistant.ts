import {CommandTools, FileTools} from '../../tools/index.ts';
import {type Briefing, Chat} from '../chat/chat.ts';
import {systemPrompt} from '../chat/systemPrompt.ts';
import {connect} from '../model/connect.ts';
import {Permissions} from '../permissions/permissions.ts';
import {parseRule} from '../permissions/rules.ts';
import {Events} from '../protocol/events.ts';
import {newId} from '../protocol/messages.ts';
import {loadSettings, type Overrides, type Settings} from '../settings/settings.ts';
import {Executor} from '../toolkit/executor.ts';
import {openWorkspace} from '../toolkit/openWorkspace.ts';
import {isPackage, nameOf, type ToolPackage} from '../toolkit/package.ts';
import {ToolRegistry} from '../toolkit/registry.ts';
import type {AnyTool} from '../toolkit/styles.ts';
import type {Workspace} from '../workspace/workspace.ts';
import {extend} from './extend.ts';

/** A Chat and an executor, assembled from settings. */
export class Assistant {
	readonly id = newId();
	readonly settings: Settings;
	readonly events = new Events();
	readonly registry = new ToolRegistry();
	readonly permissions: Permissions;
	readonly workspace: Workspace;
	readonly executor: Executor;
	readonly chat: Chat;
	#ready?: Promise<void>;

	constructor(settings: Settings) {
		const {events, registry} = this;
		this.settings = settings;
		this.permissions = new Permissions(settings, events);
		this.workspace = openWorkspace(settings.project, settings.env, events);
		registry.add(new FileTools()).add(new CommandTools());
		this.executor = new Executor({registry, events, workspace: this.workspace, permissions: this.permissions});
		this.chat = new Chat({...settings, events, model: connect(settings), briefing: () => this.#briefing()});
	}

	/** Loads the user's and the project's own set-up, once. The first request waits for it. */
	ready(): Promise<void> {
		this.#ready ??= extend(this);
		return this.#ready;
	}

	async #briefing(): Promise<Briefing> {
		await this.ready();
		const {registry, permissions, settings} = this;
		const readOnly = () => registry.definitions().flatMap(tool => (tool.readOnly ? tool.name : []));
		const offered = permissions.mode === 'plan' ? registry.createScoped(readOnly()) : registry;
		return {
			system: systemPrompt({project: settings.project, mode: permissions.mode, additions: [offered.tutorials()]}),
			tools: offered.definitions(),
			isTool: name => registry.has(name),
		};
	}
}

/** `tools` are your program's own, so they run without asking. */
export function createAssistant({
	tools = [],
	...overrides
}: Overrides & {tools?: Array<AnyTool | ToolPackage>} = {}): Assistant {
	const assistant = new Assistant(loadSettings(overrides));
	for (const item of tools) {
		assistant.registry.add(item);
		const names = (isPackage(item) ? item.tools() : [item]).map(nameOf);
		assistant.permissions.rules.allow.push(...names.map(parseRule));
	}
	return assistant;
}
