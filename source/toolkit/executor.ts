import {withDeadline} from '../base/async.ts';
import {messageOf} from '../base/errors.ts';
import type {Events} from '../base/events.ts';
import {type Answer, type Call, type Display, interruptedResult, type ResultMessage} from '../base/messages.ts';
import {clip, oneLine} from '../base/text.ts';
import type {Secrets} from '../files/secrets.ts';
import type {Act} from '../permissions/decide.ts';
import {isOffLimits} from '../permissions/judgeFile.ts';
import {type Grant, type Permissions, Refusal} from '../permissions/permissions.ts';
import {findTool, readArguments} from './arguments.ts';
import type {CallInterceptor, Steer} from './plugin.ts';
import type {ToolRegistry} from './registry.ts';
import {type Lock, Schedule} from './schedule.ts';
import {outputOf, resultLimit, type ToolContext, type ToolDefinition} from './tool.ts';
import type {Workspace} from './workspace.ts';

/** Screens and saved conversations get no more secrets than the model does. */
export function safeDisplay(display: Display | undefined, secrets: Secrets): Display | undefined {
	if (display?.kind !== 'diff') return display && {...display, text: secrets.mask(display.text)};
	return {
		...display,
		hunks: display.hunks.map(hunk => ({...hunk, lines: secrets.mask(hunk.lines.join('\n')).split('\n')})),
	};
}

export function safeResult(result: ResultMessage, {secrets, readState}: Workspace, limit: number): ResultMessage {
	const text = secrets.mask(result.text);
	const display = safeDisplay(result.display, secrets);
	return {
		...result,
		text: clip(text, limit),
		saw: result.saw && text.length > limit ? readState.doubt(result.saw) : result.saw,
		display: display?.kind === 'output' ? {...display, text: clip(display.text, limit)} : display,
	};
}

const defaultTimeoutSeconds = 120;

export type ExecutorOptions = {
	registry: ToolRegistry;
	workspace: Workspace;
	events: Events;
	permissions: Permissions;
	interceptors?: CallInterceptor[];
};

export type PreparedCall = {
	call: Call;
	tool: ToolDefinition;
	args: unknown;
	title: string;
	grant?: Grant;
	steer?: Steer;
};

/** What became known around a call, whether or not it succeeded. */
type Aftermath = {title?: string; began?: boolean; changed?: string[]; notes: string[]};

type Outcome = Omit<ResultMessage, 'role' | 'callId' | 'name' | 'title'>;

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
	perform(given: PreparedCall, signal: AbortSignal, aftermath: Aftermath = {notes: []}): Promise<unknown> {
		return this.#schedule.run(this.#locksOf(given.tool, given.args), async () => {
			signal.throwIfAborted();
			this.#options.events.emit({type: 'tool_call', call: given.call, title: given.title});
			const prepared = await this.#intercept(given, signal, aftermath.notes);
			aftermath.title = prepared.title;
			const context = this.#contextFor(prepared.call, signal);
			// Paths are resolved again, since an earlier call may have made a link.
			const acts = this.#actsOf(prepared.tool, prepared.args);
			const {sandbox, mayWriteAnywhere} = prepared.grant ?? (await this.#authorize(prepared, acts, context));
			const targets = acts.flatMap(act =>
				act.kind === 'write' ? act.location.real : act.kind === 'delete' ? act.location.entry : [],
			);
			const {checkpoints} = this.#options.workspace;
			const after =
				mayWriteAnywhere || targets.length > 0
					? await checkpoints.before(mayWriteAnywhere ? 'project' : targets)
					: undefined;
			aftermath.began = true;
			try {
				return await this.#invoke(prepared, {...context, sandbox}, aftermath.notes);
			} finally {
				aftermath.changed = await after?.();
			}
		});
	}

	#interceptorsOf({grant}: PreparedCall): CallInterceptor[] {
		return grant ? [] : (this.#options.interceptors ?? []);
	}

	async #intercept(given: PreparedCall, signal: AbortSignal, notes: string[]): Promise<PreparedCall> {
		let prepared = given;
		for (const interceptor of this.#interceptorsOf(given)) {
			const steer = await interceptor.beforeCall?.({...prepared.call, args: prepared.args}, signal);
			if (steer?.note) notes.push(steer.note);
			const steered = steer?.args ? this.prepare({...given.call, arguments: JSON.stringify(steer.args)}) : prepared;
			prepared = {
				...steered,
				steer: steer?.permission && prepared.steer?.permission !== 'ask' ? steer : prepared.steer,
			};
		}
		return prepared;
	}

	#contextFor(call: Call, signal: AbortSignal): ToolContext {
		const {workspace, events, permissions} = this.#options;
		return {
			signal,
			workspace,
			limit: this.limit(),
			progress: text => events.emit({type: 'tool_output', callId: call.id, text: workspace.secrets.mask(text)}),
			isOffLimits: file => isOffLimits(permissions, file),
		};
	}

	#authorize({call, tool, args, title, steer}: PreparedCall, acts: Act[], context: ToolContext): Promise<Grant> {
		const {signal, workspace} = context;
		const preview = async () => {
			const own = await tool.preview?.(args, context);
			return safeDisplay(own ?? {kind: 'output', text: JSON.stringify(args, null, 2)}, workspace.secrets);
		};
		return this.#options.permissions.authorize({callId: call.id, tool: tool.name, title, acts, signal, preview, steer});
	}

	async #invoke(prepared: PreparedCall, context: ToolContext, notes: string[]): Promise<unknown> {
		const {call, tool, args} = prepared;
		context.signal.throwIfAborted();
		const value = await withDeadline(tool.timeoutSeconds ?? defaultTimeoutSeconds, context.signal, signal =>
			this.#options.registry.invoke(tool, args, {...context, signal}),
		);
		for (const interceptor of context.signal.aborted ? [] : this.#interceptorsOf(prepared)) {
			const note = await interceptor.afterCall?.({...call, args}, outputOf(value), context.signal);
			if (note) notes.push(note);
		}
		return value;
	}

	async #resultOf(call: Call, signal: AbortSignal, own?: OwnCall): Promise<ResultMessage> {
		const aftermath: Aftermath = {notes: []};
		let title = call.name;
		let outcome: Outcome;
		try {
			const prepared = {...this.prepare(call), ...own};
			title = prepared.title;
			const {failed, ...output} = outputOf(await this.perform(prepared, signal, aftermath));
			outcome = {...output, status: failed ? 'failed' : 'done', text: [output.text, ...aftermath.notes].join('\n')};
		} catch (error) {
			if (signal.aborted)
				outcome = aftermath.began ? interruptedResult(call) : {status: 'failed', text: 'Interrupted before it ran.'};
			else if (error instanceof Refusal) outcome = {status: 'refused', text: error.message, remedy: error.remedy};
			else outcome = {status: 'failed', text: messageOf(error)};
		}
		const changed = aftermath.changed?.length ? aftermath.changed : outcome.changed;
		const result = {
			...outcome,
			role: 'tool' as const,
			callId: call.id,
			name: call.name,
			title: aftermath.title ?? title,
			changed,
		};
		return safeResult(result, this.#options.workspace, this.limit());
	}

	#actsOf(tool: ToolDefinition, args: unknown): Act[] {
		const effects = tool.effects?.(args);
		if (!effects) return [{kind: tool.readOnly ? 'inert' : 'opaque'}];
		return effects.map(effect =>
			'path' in effect ? {kind: effect.kind, location: this.#options.workspace.locate(effect.path)} : effect,
		);
	}

	#locksOf(tool: ToolDefinition, args: unknown): Lock[] {
		const everything = [{path: this.#options.workspace.project, changes: true}];
		if (tool.runsInOrder) return everything;
		return this.#actsOf(tool, args).flatMap(act => {
			if ('location' in act) {
				const paths = act.kind === 'delete' ? [act.location.entry] : [act.location.entry, act.location.real];
				return paths.map(path => ({path, changes: act.kind !== 'read'}));
			}
			return act.kind === 'run' ? everything : [];
		});
	}
}
