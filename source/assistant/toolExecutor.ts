import {messageOf} from '../base/errors.ts';
import {Events} from '../base/events.ts';
import type {Answer} from '../base/messages.ts';
import {Permissions} from '../permissions/permissions.ts';
import {loadSettings} from '../settings/settings.ts';
import {Executor} from '../toolkit/executor.ts';
import {ToolRegistry} from '../toolkit/registry.ts';
import {type AnyTool, nameOf} from '../toolkit/styles.ts';
import {openWorkspace} from '../toolkit/workspace.ts';

/** A call as OpenAI-compatible servers return it. */
export type ToolCall = {id: string; type: 'function'; function: {name: string; arguments: string}};

// biome-ignore lint/suspicious/noExplicitAny: the caller knows what the tool it names returns
export type ToolResult = {toolCallId: string; toolName: string; result: any};

export type ToolExecutor = ReturnType<typeof createToolExecutor>;

/** An executor for your own model loop. Your tools run without asking; file tools stay inside the working folder. */
export function createToolExecutor(registry = new ToolRegistry()) {
	const events = new Events();
	const settings = loadSettings({mode: 'auto'});
	const permissions = new Permissions(settings, events, {trustsTools: true});
	const executor = new Executor({registry, events, permissions, workspace: openWorkspace(settings.project)});

	async function executeToolCall({id, function: {name, arguments: args}}: ToolCall): Promise<ToolResult> {
		const prepared = executor.prepare({id, name, arguments: args});
		try {
			return {toolCallId: id, toolName: name, result: await executor.runForValue(prepared)};
		} catch (error) {
			throw new Error(`Tool '${name}' failed: ${messageOf(error)}`, {cause: error});
		}
	}

	async function executeToolCalls(calls: ToolCall[]): Promise<ToolResult[]> {
		const running = calls.map(executeToolCall);
		// A failure is thrown only once nothing is left running.
		await Promise.allSettled(running);
		return Promise.all(running);
	}

	const hasTool = (name: string): boolean => registry.has(name);

	return {
		registry,
		registerTool: (tool: AnyTool): void => void registry.add(tool),
		registerTools: (tools: AnyTool[]): void =>
			registry.registerMultiple(tools.map(tool => ({name: nameOf(tool), tool}))),
		executeToolCall,
		executeToolCalls,
		getRegisteredTools: (): string[] => registry.list(),
		hasTool,
		hasT: hasTool,
		clearTools: (): void => registry.clear({retainHooks: true}),
		/** For a `Chat`'s answer: failures become results for the model. */
		run: (answer: Answer) => executor.run(answer),
	};
}
