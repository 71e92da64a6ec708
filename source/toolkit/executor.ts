import type {Act} from '../permissions/decide.ts';
import {type Permissions, Refusal} from '../permissions/permissions.ts';
import {messageOf} from '../protocol/errors.ts';
import type {Events} from '../protocol/events.ts';
import {type Answer, type Call, interruptedResult, type ResultMessage} from '../protocol/messages.ts';
import {clip, oneLine} from '../protocol/text.ts';
import type {Workspace} from '../workspace/workspace.ts';
import {readArguments} from './arguments.ts';
import {withDeadline} from './deadline.ts';
import type {ToolRegistry} from './registry.ts';
import {type Claim, Schedule} from './schedule.ts';
import {outputOf, resultLimit, type ToolDefinition} from './tool.ts';

const defaultTimeoutSeconds = 120;

export type ExecutorOptions = {registry: ToolRegistry; workspace: Workspace; events: Events; permissions: Permissions};

export type PreparedCall = {call: Call; tool: ToolDefinition; args: unknown; title: string};

/** Runs calls: validation, ordering, permission, time-outs and output limits, the same for every tool. */
export class Executor {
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

	/** Finds the tool and checks the arguments, or throws. */
	prepare(call: Call): PreparedCall {
		const {registry, workspace} = this.#options;
		if (call.problem) throw new Error(call.problem);
		const tool = registry.definition(call.name);
		if (!tool)
			throw new Error(`Tool '${call.name}' not found. The tools are: ${oneLine(registry.list().join(', '), 500)}.`);
		const args = readArguments(tool, call.arguments);
		return {call, tool, args, title: tool.title?.(args, workspace) ?? `${tool.name} ${oneLine(call.arguments, 100)}`};
	}

	/** Resolves to what the tool returned, once earlier calls on the same files are done. */
	perform({call, tool, args, title}: PreparedCall, signal: AbortSignal): Promise<unknown> {
		const {registry, workspace, events, permissions} = this.#options;
		const progress = (text: string) => events.emit({type: 'tool_output', callId: call.id, text});
		const context = {signal, workspace, limit: resultLimit, progress};
		const preview = async () =>
			tool.preview?.(args, context) ?? {kind: 'output' as const, text: JSON.stringify(args, null, 2)};
		return this.#schedule.run(this.#claimsOf(tool, args), async () => {
			signal.throwIfAborted();
			events.emit({type: 'tool_call', call, title});
			// Paths are resolved again, since an earlier call may have made a link.
			const acts = this.#actsOf(tool, args);
			await permissions.authorize({callId: call.id, tool: tool.name, title, acts, signal, preview});
			const seconds = tool.timeoutSeconds ?? defaultTimeoutSeconds;
			return withDeadline(seconds, signal, signal => registry.invoke(tool, args, {...context, signal}));
		});
	}

	async #resultOf(call: Call, signal: AbortSignal): Promise<ResultMessage> {
		const result = {role: 'tool' as const, callId: call.id, name: call.name, title: call.name};
		try {
			const prepared = this.prepare(call);
			result.title = prepared.title;
			const {failed, text, display, ...details} = outputOf(await this.perform(prepared, signal));
			const shown = display?.kind === 'output' ? {...display, text: clip(display.text, resultLimit)} : display;
			return {...result, ...details, status: failed ? 'failed' : 'done', text: clip(text, resultLimit), display: shown};
		} catch (error) {
			if (signal.aborted) return {...interruptedResult(call), title: result.title};
			if (error instanceof Refusal) return {...result, status: 'refused', text: error.message, remedy: error.remedy};
			return {...result, status: 'failed', text: clip(messageOf(error), resultLimit)};
		}
	}

	#actsOf(tool: ToolDefinition, args: unknown): Act[] {
		const effects = tool.effects?.(args);
		if (!effects) return [{kind: tool.readOnly ? 'inert' : 'opaque'}];
		return effects.map(effect =>
			'path' in effect ? {kind: effect.kind, location: this.#options.workspace.locate(effect.path)} : effect,
		);
	}

	#claimsOf(tool: ToolDefinition, args: unknown): Claim[] {
		return this.#actsOf(tool, args).flatMap(act => {
			if ('location' in act) return [{path: act.location.real, changes: act.kind !== 'read'}];
			return act.kind === 'run' ? [{path: this.#options.workspace.project, changes: true}] : [];
		});
	}
}
