import {createFile, deleteFile, readFile, writeFile} from '../../tools/index.ts';
import {Chat} from '../chat/chat.ts';
import {systemPrompt} from '../chat/systemPrompt.ts';
import {connect} from '../model/connect.ts';
import {Permissions} from '../permissions/permissions.ts';
import {Events} from '../protocol/events.ts';
import {newId} from '../protocol/messages.ts';
import type {Settings} from '../settings/settings.ts';
import {ToolExecutor} from '../toolkit/executor.ts';
import {ToolRegistry} from '../toolkit/registry.ts';
import {Workspace} from '../workspace/workspace.ts';

export type Assistant = ReturnType<typeof assemble>;

export function assemble(settings: Settings) {
	const events = new Events();
	const workspace = new Workspace(settings.project, settings.folders.home);
	const permissions = new Permissions(settings, events);
	const registry = new ToolRegistry().add(createFile, readFile, writeFile, deleteFile);
	const executor = new ToolExecutor({registry, workspace, events, permissions});
	const chat = new Chat({
		...settings,
		model: connect(settings),
		events,
		briefing: () => ({
			system: systemPrompt({project: settings.project, mode: permissions.mode}),
			tools: registry.definitions(),
		}),
	});
	return {id: newId(), settings, events, permissions, registry, executor, chat};
}
