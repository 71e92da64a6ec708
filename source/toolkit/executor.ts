import type {Act} from '../permissions/decide.ts';
import {type Permissions, Refusal} from '../permissions/permissions.ts';
import {messageOf} from '../protocol/errors.ts';
import type {Events} from '../protocol/events.ts';
import {type Answer, type Call, interruptedResult, type ResultMessage} from '../protocol/messages.ts';
import {clip} from '../protocol/text.ts';
import type {Workspace} from '../workspace/workspace.ts';
import {readArguments} from './arguments.ts';
import type {ToolRegistry} from './registry.ts';
import {Schedule} from './schedule.ts';
import {outputOf, type ToolContext, type ToolDefinition} from './tool.ts';

const resultLimit = 30_000;

export type ExecutorOptions = {registry: ToolRegistry; workspace: Workspace; events: Events; permissions: Permissions};

/** Runs calls: validation, ordering, permission and output limits, the same for every tool. */
export class ToolExecutor {
	readonly #options: ExecutorOptions;
	readonly #schedule = new Schedule();

	constructor(options: ExecutorOptions) {
		this.#options = options;
	}

	/** Never rejects: a failure is a result for the model. Results keep the order of the calls. */
	run({calls, signal = new AbortController().signal}: Answer): Promise<ResultMessage[]> {
		return Promise.all(
			calls.map(async call => {
				const message = await this.#resultOf(call, signal);
				this.#options.events.emit({type: 'tool_result', message});
				return message;
			}),
		);
	}

	async #resultOf(call: Call, signal: AbortSignal): Promise<ResultMessage> {
		const {registry, workspace, events, permissions} = this.#options;
		const result = {role: 'tool' as const, callId: call.id, name: call.name, title: call.name};
		try {
			if (call.problem) throw new Error(call.problem);
			const tool = registry.definition(call.name);
			if (!tool) throw new Error(`There is no tool named ${call.name}. Use one of: ${registry.list().join(', ')}.`);
			const args = readArguments(tool, call.arguments);
			const title = tool.title?.(args, workspace) ?? tool.name;
			result.title = title;
			const progress = (text: string) => events.emit({type: 'tool_output', callId: call.id, text});
			const context: ToolContext = {signal, workspace, limit: resultLimit, progress};
			const claims = this.#actsOf(tool, args).flatMap(act =>
				'location' in act ? [{path: act.location.real, changes: act.kind !== 'read'}] : [],
			);
			const value = await this.#schedule.run(claims, async () => {
				signal.throwIfAborted();
				events.emit({type: 'tool_call', call, title});
				const preview = async () => tool.preview?.(args, context);
				await permissions.authorize({
					callId: call.id,
					tool: tool.name,
					title,
					acts: this.#actsOf(tool, args),
					signal,
					preview,
				});
				return tool.execute(args, context);
			});
			const {failed, text, ...details} = outputOf(value);
			return {...result, ...details, status: failed ? 'failed' : 'done', text: clip(text, resultLimit)};
		} catch (error) {
			if (signal.aborted) return {...interruptedResult(call), title: result.title};
			if (error instanceof Refusal) return {...result, status: 'refused', text: error.message, remedy: error.remedy};
			return {...result, status: 'failed', text: clip(messageOf(error), resultLimit)};
		}
	}

	#actsOf(tool: ToolDefinition, args: unknown): Act[] {
		const effects = tool.effects?.(args);
		if (!effects) return [{kind: tool.readOnly ? 'inert' : 'opaque'}];
		return effects.map(({kind, path}) => ({kind, location: this.#options.workspace.locate(path)}));
	}
}
