import type {ChatEvent, Receipt} from '../base/events.ts';
import {type CommandRun, newId, type Prompt, type ResultMessage} from '../base/messages.ts';
import {oneLine} from '../base/text.ts';
import type {Host} from '../extensions/extension.ts';
import {isSmall} from '../model/model.ts';
import type {Permissions} from '../permissions/permissions.ts';
import type {Executor} from '../toolkit/executor.ts';
import type {Chat, Supervisor} from './chat.ts';
import {expandPrompt} from './prompts.ts';

export type OwnCommand = {command: string; title: string; confined: boolean; signal: AbortSignal};

const timeoutSeconds = 600;

/** Runs a command that the user gave. It never asks, but is shown, limited and checkpointed like the model's. */
export function runOwnCommand(
	{executor, permissions}: {executor: Executor; permissions: Permissions},
	{command, title, confined, signal}: OwnCommand,
): Promise<ResultMessage> {
	const call = {id: newId(), name: 'run_command', arguments: JSON.stringify({command, timeout: timeoutSeconds})};
	return executor.runOne(call, signal, {
		title,
		grant: {mayWriteAnywhere: true, sandbox: confined ? permissions.sandbox : undefined},
	});
}

/** Keeps Inkling's own account of a turn, whatever the model says of it. */
export class Ledger {
	readonly checks: CommandRun[] = [];
	readonly #files = new Set<string>();
	#commands: CommandRun[] = [];

	get hasChanges(): boolean {
		return this.#files.size > 0;
	}

	record(event: ChatEvent): void {
		if (event.type !== 'tool_result') return;
		const {changed = [], ran} = event.message;
		for (const file of changed) this.#files.add(file);
		if (changed.length > 0) this.#commands = [];
		if (ran) this.#commands.push(ran);
	}

	/** `also` are changes that no call reported, such as a background command's. */
	receipt(also: string[]): Receipt | undefined {
		const files = [...new Set([...this.#files, ...also])];
		return files.length > 0 ? {files, commands: this.#commands, checks: this.checks} : undefined;
	}
}

const checkRetries = 3;

type Parts = Host & {chat: Chat; ready(): Promise<void>};

/** Surrounds each turn with its checkpoint, its check and its receipt. */
export class TurnSupervisor implements Supervisor {
	readonly #parts: Parts;
	#ledger = new Ledger();

	constructor(parts: Parts) {
		this.#parts = parts;
		parts.events.subscribe(event => this.#ledger.record(event));
	}

	async begin(id: string, prompt: Prompt): Promise<void> {
		this.#ledger = new Ledger();
		await this.#parts.ready();
		this.#parts.workspace.checkpoints.beginTurn({id, label: oneLine(prompt.text, 80)});
	}

	async admit(given: Prompt, signal: AbortSignal): Promise<Prompt> {
		let prompt = await expandPrompt(given, this.#parts.prompts, signal);
		for (const participant of this.#parts.participants) prompt = (await participant.admit?.(prompt, signal)) ?? prompt;
		return prompt;
	}

	async supplement(prompt: Prompt, signal: AbortSignal): Promise<string | undefined> {
		const {chat, settings} = this.#parts;
		const facts = await chat.model.facts(signal);
		if (!isSmall(facts) || settings.toolCalls === 'native') return undefined;
		const {attachNamedFiles} = await import('./smallModel.ts');
		return attachNamedFiles(this.#parts, prompt, settings.contextWindow ?? facts.window, signal);
	}

	async review(signal: AbortSignal): Promise<string | undefined> {
		let objection = await this.#check(signal);
		for (const participant of this.#parts.participants) objection ??= await participant.review?.(signal);
		return objection;
	}

	async #check(signal: AbortSignal): Promise<string | undefined> {
		const {settings, permissions} = this.#parts;
		const command = settings.check;
		if (!command || !this.#ledger.hasChanges) return undefined;
		const confined = permissions.mode !== 'full' && !(await permissions.sandbox.problem());
		const result = await runOwnCommand(this.#parts, {command, title: `Check ${oneLine(command)}`, confined, signal});
		signal.throwIfAborted();
		const runs = this.#ledger.checks.push(result.ran ?? {command, exitCode: null});
		if (result.status === 'done') return undefined;
		if (runs > checkRetries)
			throw new Error(`The check still fails after ${checkRetries} tries to fix it: ${oneLine(command)}`);
		return `The check \`${command}\` failed, so the task is not done. Fix the cause.\n${result.text}`;
	}

	async end(): Promise<void> {
		const receipt = this.#ledger.receipt(await this.#parts.workspace.checkpoints.endTurn());
		if (receipt) this.#parts.events.emit({type: 'receipt', ...receipt});
	}
}
