import type {Act} from '../permissions/decide.ts';
import {type Grant, type Permissions, Refusal} from '../permissions/permissions.ts';
import {isOffLimits} from '../permissions/visibility.ts';
import {messageOf} from '../protocol/errors.ts';
import type {Events} from '../protocol/events.ts';
import {type Answer, type Call, interruptedResult, type ResultMessage} from '../protocol/messages.ts';
import {clip, oneLine} from '../protocol/text.ts';
import type {Workspace} from '../workspace/workspace.ts';
import {findTool} from './aliases.ts';
import {readArguments} from './arguments.ts';
import {withDeadline} from './deadline.ts';
import {safeDisplay} from './present.ts';
import type {ToolRegistry} from './registry.ts';
import {type Claim, Schedule} from './schedule.ts';
import {outputOf, resultLimit, type ToolDefinition} from './tool.ts';

const defaultTimeoutSeconds = 120;

export type ExecutorOptions = {registry: ToolRegistry; workspace: Workspace; events: Events; permissions: Permissions};

export type PreparedCall = {call: Call; tool: ToolDefinition; args: unknown; title: string; grant?: Grant};

type OwnCall = {title: string; grant: Grant};

/** Runs calls: validation, ordering, permission, time-outs and output limits, the same for every tool. */
export class Executor {
	/** The most characters that one result may have now. */
	limit = (): number => resultLimit;
	readonly #options: ExecutorOptions;
	readonly #schedule = new Schedule();

	constructor(options: ExecutorOptions) {
		this.#options = options;
	}

	/** Never rejects: a failure is a result for the model. Results keep the order of the calls. */
	run({calls, signal = new AbortController().signal}: Answer): Promise<ResultMessage[]> {
		return Promise.all(calls.map(call => this.runOne(call, signal)));
	}

	/** `own` marks a call that the user made, which needs no permission. */
	async runOne(call: Call, signal: AbortSignal, own?: OwnCall): Promise<ResultMessage> {
		const message = await this.#resultOf(call, signal, own);
		this.#options.events.emit({type: 'tool_result', message});
		return message;
	}

	/** Finds the tool and checks the arguments, or throws. */
	prepare(call: Call): PreparedCall {
		const {registry, workspace} = this.#options;
		if (call.problem) throw new Error(call.problem);
		const tool = findTool(registry, call.name);
		if (!tool)
			throw new Error(`Tool '${call.name}' not found. The tools are: ${oneLine(registry.list().join(', '), 500)}.`);
		const args = readArguments(tool, call);
		const title = tool.title?.(args, workspace) ?? `${tool.name} ${oneLine(call.arguments, 100)}`;
		return {call: {...call, name: tool.name}, tool, args, title};
	}

	/** Resolves to what the tool returned, once earlier calls on the same files are done. */
	perform(
		{call, tool, args, title, grant}: PreparedCall,
		signal: AbortSignal,
		onChanged?: (files: string[]) => void,
	): Promise<unknown> {
		const {registry, workspace, events, permissions} = this.#options;
		const progress = (text: string) =>
			events.emit({type: 'tool_output', callId: call.id, text: workspace.secrets.mask(text)});
		const context = {
			signal,
			workspace,
			limit: this.limit(),
			progress,
			isOffLimits: (file: string) => isOffLimits(permissions, file),
		};
		const preview = async () =>
			safeDisplay(
				(await tool.preview?.(args, context)) ?? {kind: 'output', text: JSON.stringify(args, null, 2)},
				workspace.secrets,
			);
		return this.#schedule.run(this.#claimsOf(tool, args), async () => {
			signal.throwIfAborted();
			events.emit({type: 'tool_call', call, title});
			// Paths are resolved again, since an earlier call may have made a link.
			const acts = this.#actsOf(tool, args);
			const {sandbox, roams} =
				grant ?? (await permissions.authorize({callId: call.id, tool: tool.name, title, acts, signal, preview}));
			const targets = acts.flatMap(act =>
				act.kind === 'write' ? act.location.real : act.kind === 'delete' ? act.location.entry : [],
			);
			const after =
				roams || targets.length > 0 ? await workspace.checkpoints.before(roams ? 'project' : targets) : undefined;
			try {
				signal.throwIfAborted();
				const seconds = tool.timeoutSeconds ?? defaultTimeoutSeconds;
				return await withDeadline(seconds, signal, signal =>
					registry.invoke(tool, args, {...context, sandbox, signal}),
				);
			} finally {
				if (after) onChanged?.(await after());
			}
		});
	}

	async #resultOf(call: Call, signal: AbortSignal, own?: OwnCall): Promise<ResultMessage> {
		const {secrets} = this.#options.workspace;
		const forModel = (text: string) => clip(secrets.mask(text), this.limit());
		const result: Omit<ResultMessage, 'status' | 'text'> = {
			role: 'tool',
			callId: call.id,
			name: call.name,
			title: call.name,
		};
		try {
			const prepared = {...this.prepare(call), ...own};
			result.title = prepared.title;
			const {failed, text, display, ...details} = outputOf(
				await this.perform(prepared, signal, files => {
					if (files.length > 0) result.changed = files;
				}),
			);

			return {
				...result,
				...details,
				status: failed ? 'failed' : 'done',
				text: forModel(text),
				display: safeDisplay(
					display?.kind === 'output' ? {...display, text: forModel(display.text)} : display,
					secrets,
				),
			};
		} catch (error) {
			if (signal.aborted) return {...interruptedResult(call), ...result};
			if (error instanceof Refusal) return {...result, status: 'refused', text: error.message, remedy: error.remedy};
			return {...result, status: 'failed', text: forModel(messageOf(error))};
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
