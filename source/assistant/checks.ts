import type {ChatEvent, Receipt} from '../base/events.ts';
import type {CommandRun, Prompt, ResultMessage} from '../base/messages.ts';
import {oneLine} from '../base/text.ts';
import type {PluginContext} from '../extensions/extension.ts';
import type {Plugin} from '../toolkit/plugin.ts';
import type {CheckScripts} from './checkScripts.ts';

type UserCommand = {command: string; title: string; confined: boolean; signal: AbortSignal};

const timeoutSeconds = 600;
const maxRetries = 3;

/** Runs a command that the user gave. It never asks, but is shown, limited and checkpointed like the model's. */
export function runUserCommand(
	{executor, permissions, workspace}: Pick<PluginContext, 'executor' | 'permissions' | 'workspace'>,
	{command, title, confined, signal}: UserCommand,
): Promise<ResultMessage> {
	// It sees the project's secret files, as it would in the user's shell.
	workspace.secrets.searchDeeply();
	const grant = {mayWriteAnywhere: true, sandbox: confined ? permissions.sandbox.with({secrets: true}) : undefined};
	return executor.runTool('run_command', {command, timeout: timeoutSeconds}, signal, {title, grant});
}

/** What a turn has done so far. */
class TurnRecord {
	readonly changed = new Set<string>();
	readonly checkRuns: CommandRun[] = [];
	sinceLastChange: CommandRun[] = [];
	/** What the check itself writes is not the model's work. */
	isChecking = false;
	hasModelChangedFiles = false;
	failedChecks = 0;
	/** As they were before the model's first call. */
	checkScripts?: Promise<CheckScripts>;

	add({changed = [], ran}: ResultMessage): void {
		for (const file of changed) this.changed.add(file);
		if (changed.length > 0 && !this.isChecking) {
			this.sinceLastChange = [];
			this.hasModelChangedFiles = true;
		}
		if (ran) this.sinceLastChange.push(ran);
	}
}

/** Surrounds each turn with its checkpoint, its check, and a receipt of what it did, whatever the model says of it. */
export class Checks implements Plugin {
	/** A turn that changed no file is checked too. */
	runsAlways = false;
	readonly #context: PluginContext;
	#turn = new TurnRecord();

	constructor(context: PluginContext) {
		this.#context = context;
	}

	get isRunning(): boolean {
		return this.#turn.isChecking;
	}

	onTurnStart(id: string, prompt: Prompt): void {
		this.#turn = new TurnRecord();
		this.#context.workspace.checkpoints.beginTurn({id, label: oneLine(prompt.text, 80)});
	}

	onEvent(event: ChatEvent): void {
		if (event.type === 'tool_result') this.#turn.add(event.message);
	}

	async beforeCall(): Promise<undefined> {
		this.#turn.checkScripts ??= this.#findScripts();
		await this.#turn.checkScripts;
	}

	async review(signal: AbortSignal): Promise<string | undefined> {
		const {check: command} = this.#context.settings;
		const turn = this.#turn;
		if (!command || !(turn.hasModelChangedFiles || this.runsAlways)) return undefined;
		const failure = await this.#runCheck(command, signal);
		if (failure === undefined) return undefined;
		turn.failedChecks++;
		if (!turn.hasModelChangedFiles) return this.#objectWithoutChanges(command, failure);
		if (turn.failedChecks > maxRetries)
			throw new Error(`The check still fails after ${maxRetries} tries to fix it: ${oneLine(command)}`);
		return `The check \`${command}\` failed, so the task is not done. Fix the cause.\n${failure}`;
	}

	async onTurnEnd(): Promise<void> {
		const {workspace, events} = this.#context;
		const {changed, sinceLastChange: commands, checkRuns: checks} = this.#turn;
		// The checkpoint also knows of changes that no call reported, such as a background command's.
		const files = [...new Set([...changed, ...(await workspace.checkpoints.endTurn())])];
		if (files.length > 0 || checks.length > 0)
			events.emit({type: 'receipt', files, commands, checks, ...(await this.#changesToCheck())});
	}

	/** Gives the output, if it fails. */
	async #runCheck(command: string, signal: AbortSignal): Promise<string | undefined> {
		const {permissions} = this.#context;
		const turn = this.#turn;
		const confined = permissions.mode !== 'full' && !(await permissions.sandbox.problem());
		turn.isChecking = true;
		const result = await runUserCommand(this.#context, {command, title: `Check ${oneLine(command)}`, confined, signal});
		turn.isChecking = false;
		signal.throwIfAborted();
		const ran = result.ran ?? {command, exitCode: null};
		// A check that may have failed behind `head` has not passed.
		const exitCode = ran.pipeFailure?.exitCode ?? ran.exitCode;
		turn.checkRuns.push({...ran, exitCode});
		return exitCode === 0 ? undefined : result.text;
	}

	/** The prompt may have been a question, so the model is told once, and only where it could act on it. */
	#objectWithoutChanges(command: string, failure: string): string {
		const {mode} = this.#context.permissions;
		if (mode === 'plan' || mode === 'ask' || this.#turn.failedChecks > 1)
			throw new Error(`The check fails, and no file was changed: ${oneLine(command)}`);
		return (
			`The check \`${command}\` failed, and you have changed no file. If you were asked for a change, it is not done: ` +
			`make it. If you were not, change nothing, and give your answer again in full.\n${failure}`
		);
	}

	#findScripts(): Promise<CheckScripts> | undefined {
		const {check, project} = this.#context.settings;
		return check ? import('./checkScripts.ts').then(({scriptsOfCheck}) => scriptsOfCheck(check, project)) : undefined;
	}

	async #changesToCheck(): Promise<Pick<Receipt, 'checkScripts' | 'rewroteCheck'>> {
		const before = await this.#turn.checkScripts;
		const after = before && (await this.#findScripts());
		if (!before || !after) return {};
		const {names, isRewritten} = (await import('./checkScripts.ts')).compareScripts(before, after);
		return names.length > 0 ? {checkScripts: names, rewroteCheck: isRewritten} : {};
	}
}
