import {withDeadline} from '../../base/async.ts';
import type {ChatEvent} from '../../base/events.ts';
import type {Prompt, ResultMessage} from '../../base/messages.ts';
import {clip, oneLine} from '../../base/text.ts';
import {Refusal} from '../../permissions/permissions.ts';
import type {InterceptedCall, Steer} from '../../toolkit/plugin.ts';
import type {ToolDefinition} from '../../toolkit/tool.ts';
import {addParagraph, type Host, type Participant} from '../extension.ts';
import type {Hook, HookEvent} from './config.ts';
import type {Reply} from './run.ts';
import {familiarView, meets, ownView, responseOf, type ToolView} from './toolView.ts';

export type Runnable = Hook & {run(fields: object, signal?: AbortSignal): Promise<Reply>};

const closingSeconds = 5;
const idleMs = 60_000;

const joined = (replies: Reply[], key: 'block' | 'stop' | 'context') =>
	replies.flatMap(reply => reply[key] ?? []).join('\n') || undefined;

/** Fires each event's hooks, and acts on what they say. */
export class HookParticipant implements Participant {
	readonly #hooks: Runnable[];
	readonly #host: Host;
	readonly #unawaited = new Set<Promise<unknown>>();
	/** Ends the hooks that no turn waits for. */
	readonly #life = new AbortController();
	#session?: {conversation: object; started: Promise<unknown>; context: Set<string>};
	readonly #isInteractive: boolean;
	#turn?: AbortSignal;
	#stop?: string;
	#hasSentBack = false;
	#lastAnswer = '';
	#idle?: NodeJS.Timeout;

	constructor(hooks: Runnable[], host: Host) {
		this.#hooks = hooks;
		this.#host = host;
		this.#isInteractive = host.permissions.approvals.interactive;
		host.events.subscribe(event => this.#notice(event));
		// A paragraph is written before each request, so what is still starting has to be waited for first.
		host.participants.push({offer: tools => this.#beforeRequest(tools)});
		addParagraph(host, room => clip([...(this.#session?.context ?? [])].join('\n'), room));
		if (this.#isInteractive) this.#openSession();
	}

	async admit(prompt: Prompt, signal: AbortSignal): Promise<Prompt> {
		this.#turn = signal;
		await this.#unlessInterrupted(this.#openSession());
		const replies = await this.#fire('UserPromptSubmit', {prompt: prompt.typed ?? prompt.text}, signal);
		const refusal = joined(replies, 'block') ?? this.#stop;
		if (refusal) throw new Error(`A hook blocked the prompt: ${refusal}`);
		return {...prompt, context: [prompt.context, joined(replies, 'context')].filter(Boolean).join('\n\n') || undefined};
	}

	async beforeCall(call: InterceptedCall, signal: AbortSignal): Promise<Steer | undefined> {
		const replies = this.#stop ? [] : await this.#fireForCall('PreToolUse', call, () => ({}), signal);
		const refusal = joined(replies, 'block') ?? this.#stop;
		if (refusal) throw new Refusal(`A hook blocked this: ${refusal}`);
		const {permission, reason} =
			replies.find(each => each.permission === 'ask') ?? replies.find(each => each.permission) ?? {};
		const {updatedInput, view} = replies.findLast(each => each.updatedInput) ?? {};
		return {permission, reason, args: updatedInput && view?.toOwn(updatedInput), note: joined(replies, 'context')};
	}

	async afterCall(call: InterceptedCall, output: Pick<ResultMessage, 'text' | 'ran'>, signal: AbortSignal) {
		const replies = await this.#fireForCall(
			'PostToolUse',
			call,
			view => ({tool_response: responseOf(view, output)}),
			signal,
		);
		const words = [joined(replies, 'block'), joined(replies, 'context')].filter(Boolean).join('\n');
		return words ? `A hook says: ${words}` : undefined;
	}

	async review(signal: AbortSignal): Promise<string | undefined> {
		const fields = {stop_hook_active: this.#hasSentBack, last_assistant_message: this.#lastAnswer};
		const objection = joined(await this.#fire('Stop', fields, signal), 'block');
		if (this.#stop) this.#host.events.inform(`A hook ended the turn: ${this.#stop}`);
		if (this.#stop || !objection) return undefined;
		this.#hasSentBack = true;
		this.#host.events.inform(`A hook sent the model back to work: ${oneLine(objection)}`);
		return `A hook says that you are not done: ${objection}`;
	}

	async beforeCompacting(trigger: 'auto' | 'manual', signal: AbortSignal): Promise<void> {
		await this.#unlessInterrupted(this.#announce('PreCompact', {trigger, custom_instructions: ''}, trigger), signal);
	}

	async close(): Promise<void> {
		clearTimeout(this.#idle);
		const timer = setTimeout(() => this.#life.abort(), closingSeconds * 1000);
		const reason = this.#isInteractive ? 'prompt_input_exit' : 'other';
		// Nobody is left to answer a question.
		this.#host.permissions.approvals.interactive = false;
		if (this.#session) void this.#announce('SessionEnd', {reason}, reason);
		await Promise.all(this.#unawaited);
		clearTimeout(timer);
	}

	async #beforeRequest(tools: ToolDefinition[]): Promise<ToolDefinition[]> {
		if (this.#stop) throw new Error(`A hook ended the turn: ${this.#stop}`);
		await this.#unlessInterrupted(this.#session?.started);
		return tools;
	}

	/** Such hooks outlast the turn that waits for them, so an interrupt only ends the wait. */
	async #unlessInterrupted(hooks: Promise<unknown> | undefined, signal = this.#turn): Promise<void> {
		signal?.throwIfAborted();
		await (signal ? withDeadline(Number.MAX_SAFE_INTEGER, signal, async () => hooks) : hooks);
	}

	#openSession(): Promise<unknown> {
		const {conversation, openedBy} = this.#host.history;
		if (this.#session?.conversation !== conversation) {
			const ended = this.#session && this.#announce('SessionEnd', {reason: openedBy}, openedBy);
			this.#session = {conversation, started: Promise.resolve(ended), context: new Set()};
			this.#start(openedBy);
		}
		return this.#session.started;
	}

	#start(source: string): void {
		const session = this.#session;
		if (!session) return;
		session.started = session.started.then(async () => {
			for (const {context} of await this.#announce('SessionStart', {source}, source))
				if (context) session.context.add(context);
		});
	}

	#notice(event: ChatEvent): void {
		const notify = (type: string, message: string) =>
			void this.#announce('Notification', {title: 'Inkling', message, notification_type: type}, type);
		if (event.type === 'answer') this.#lastAnswer = event.message.text;
		if (event.type === 'compacted') this.#start('compact');
		if (event.type === 'approval') notify('permission_prompt', `Inkling needs your permission: ${event.request.title}`);
		if (event.type === 'turn_start') clearTimeout(this.#idle);
		if (event.type !== 'turn_end') return;
		[this.#turn, this.#stop, this.#hasSentBack] = [undefined, undefined, false];
		if (this.#isInteractive)
			this.#idle = setTimeout(() => notify('idle_prompt', 'Inkling is waiting for your input'), idleMs).unref();
	}

	/** For an event that cannot be blocked. It never rejects. */
	#announce(event: HookEvent, fields: object, subject: string): Promise<Reply[]> {
		const hooks = this.#matching(event, hook => hook.matches(subject));
		return Promise.all(
			hooks.map(async hook => {
				const running = this.#track(hook.run(fields, this.#life.signal));
				const reply = hook.isAsync ? {} : await running;
				if (reply.block) this.#host.events.warn(`The ${event} hook says: ${reply.block}`);
				return reply;
			}),
		);
	}

	#track(running: Promise<Reply>): Promise<Reply> {
		const settled = running.catch((): Reply => ({})).finally(() => this.#unawaited.delete(settled));
		this.#unawaited.add(settled);
		return settled;
	}

	/** A command that several files declare runs once. */
	#matching(event: HookEvent, applies: (hook: Hook) => boolean): Runnable[] {
		const hooks = this.#hooks.filter(hook => hook.event === event && applies(hook));
		return hooks.filter((hook, index) => hooks.findIndex(other => other.command === hook.command) === index);
	}

	async #consult(hook: Runnable, fields: object, signal: AbortSignal): Promise<Reply> {
		if (hook.isAsync) void this.#track(hook.run(fields, this.#life.signal));
		const reply = hook.isAsync ? {} : await hook.run(fields, signal);
		signal.throwIfAborted();
		this.#stop ??= reply.stop;
		return reply;
	}

	#fire(event: HookEvent, fields: object, signal: AbortSignal): Promise<Reply[]> {
		return Promise.all(this.#matching(event, () => true).map(hook => this.#consult(hook, fields, signal)));
	}

	/** A hook sees the names that its matcher uses: the familiar ones, or else Inkling's own. */
	#fireForCall(event: HookEvent, call: InterceptedCall, more: (view: ToolView) => object, signal: AbortSignal) {
		const [familiar, own] = [familiarView(call, this.#host), ownView(call)];
		const applies = ({matches, condition}: Hook) =>
			(matches(familiar.name) || matches(own.name)) && (!condition || meets(condition, familiar, this.#host));
		return Promise.all(
			this.#matching(event, applies).map(async hook => {
				const view = hook.matches(familiar.name) ? familiar : own;
				const fields = {tool_name: view.name, tool_input: view.input, tool_use_id: call.id, ...more(view)};
				return {...(await this.#consult(hook, fields, signal)), view};
			}),
		);
	}
}
