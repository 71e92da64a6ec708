import type {Events} from '../base/events.ts';
import type {Display} from '../base/messages.ts';
import {outputFolder} from '../exec/output.ts';
import {Sandbox} from '../exec/sandbox/sandbox.ts';
import {realLocation} from '../files/location.ts';
import type {Places} from '../files/places.ts';
import type {Mode} from '../settings/schema.ts';
import type {Settings} from '../settings/settings.ts';
import {Approvals} from './approvals.ts';
import {type Act, type Advice, decide} from './decide.ts';
import {isReadOnly, type RunAct} from './judgeRun.ts';
import {parseRules, type Rules, readRule} from './rules.ts';

export class Refusal extends Error {
	readonly remedy: string | undefined;

	constructor(message: string, remedy?: string) {
		super(message);
		this.remedy = remedy;
	}
}

export type PermissionRequest = {
	callId: string;
	tool: string;
	title: string;
	acts: Act[];
	signal: AbortSignal;
	/** May throw, which spares the user a question about a call that would fail anyway. */
	preview(): Promise<Display | undefined>;
	/** An event hook may spare the call its question, or force one. */
	steer?: Advice;
};

/** How a permitted call is to run. */
export type Grant = {
	/** Present when its programs must be confined. */
	sandbox?: Sandbox;
	/** It could change files that it has not named, so the whole project needs a checkpoint. */
	mayWriteAnywhere: boolean;
};

/** The policy in force, and the way to the user when it says to ask. */
export class Permissions {
	mode: Mode;
	vouchesForTools = false;
	readonly rules: Rules;
	readonly places: Places;
	readonly approvals: Approvals;
	readonly sandbox: Sandbox;

	constructor(
		{mode, rules, project, folders, env}: Pick<Settings, 'mode' | 'rules' | 'project' | 'folders' | 'env'>,
		events: Events,
	) {
		this.mode = mode;
		this.rules = parseRules(rules);
		const own = [folders.config, folders.data, folders.cache].map(realLocation);
		this.places = {project, home: realLocation(folders.home), own, outputs: outputFolder(folders.cache)};
		this.sandbox = new Sandbox(this.places, env.PATH);
		this.approvals = new Approvals(events);
	}

	/** Returns once the call may run, or throws a `Refusal` worded for the model. */
	async authorize(request: PermissionRequest): Promise<Grant> {
		const {callId, tool, title, signal, preview} = request;
		let acts: Act[] = [];
		const question = async () => {
			acts = await Promise.all(request.acts.map(act => (act.kind === 'run' ? this.#examine(act) : act)));
			const decision = decide(this, tool, acts, request.steer);
			if (decision.verdict === 'deny') throw new Refusal(`Not permitted: ${decision.reason}.`, decision.remedy);
			return decision.verdict === 'ask' ? decision : undefined;
		};
		const first = await question();
		if (first && !this.approvals.interactive)
			throw new Refusal(`Not permitted: ${first.reason}, and there is nobody to ask.`, first.remedy);
		if (first) {
			let rules: string[] = [];
			// The mode or the rules may change while earlier questions are answered.
			const approval = await this.approvals.ask(async () => {
				const current = await question();
				rules = current?.rules ?? [];
				return current && {callId, title, reason: current.reason, rules, preview: await preview()};
			}, signal);
			signal.throwIfAborted();
			if (approval.choice === 'no') {
				throw new Refusal(approval.reason ? `The user said no: ${approval.reason}` : 'The user said no.');
			}
			if (approval.choice === 'always') this.rules.allow.push(...rules.map(readRule));
		}
		return {
			sandbox: acts.some(act => act.kind === 'run' && act.confined) ? this.sandbox : undefined,
			mayWriteAnywhere: acts.some(act =>
				act.kind === 'opaque' ? !this.vouchesForTools : act.kind === 'run' && !isReadOnly(act),
			),
		};
	}

	/** Finds out what `decide` needs to know from the grammar, the disk and the sandbox. */
	async #examine({command, unsandboxed}: RunAct): Promise<RunAct> {
		const wantsSandbox = this.mode === 'auto' && !unsandboxed;
		const [script, sandboxProblem] = await Promise.all([
			command === undefined ? undefined : import('./shell/script.ts').then(({readScript}) => readScript(command, this)),
			wantsSandbox ? this.sandbox.problem() : undefined,
		]);
		return {kind: 'run', command, unsandboxed, script, sandboxProblem, confined: wantsSandbox && !sandboxProblem};
	}
}
