import type {CommandRun, ResultMessage} from '../base/messages.ts';
import {oneLine} from '../base/text.ts';
import type {PluginContext} from '../extensions/extension.ts';
import type {Plugin} from '../toolkit/plugin.ts';

type UserCommand = {command: string; title: string; confined: boolean; signal: AbortSignal};

const timeoutSeconds = 600;
const maxRetries = 3;

/** Runs a command that the user gave. It never asks, but is shown, limited and checkpointed like the model's. */
export function runUserCommand(
	{executor, permissions}: Pick<PluginContext, 'executor' | 'permissions'>,
	{command, title, confined, signal}: UserCommand,
): Promise<ResultMessage> {
	const grant = {mayWriteAnywhere: true, sandbox: confined ? permissions.sandbox : undefined};
	return executor.runTool('run_command', {command, timeout: timeoutSeconds}, signal, {title, grant});
}

/** Surrounds each turn with its checkpoint, its check, and a receipt of what it did, whatever the model says of it. */
export function checks(context: PluginContext): Plugin {
	const {settings, permissions, workspace, events} = context;
	const changed = new Set<string>();
	let sinceLastChange: CommandRun[] = [];
	let checkRuns: CommandRun[] = [];
	return {
		onTurnStart(id, prompt) {
			changed.clear();
			[sinceLastChange, checkRuns] = [[], []];
			workspace.checkpoints.beginTurn({id, label: oneLine(prompt.text, 80)});
		},

		onEvent(event) {
			if (event.type !== 'tool_result') return;
			const {changed: files = [], ran} = event.message;
			for (const file of files) changed.add(file);
			if (files.length > 0) sinceLastChange = [];
			if (ran) sinceLastChange.push(ran);
		},

		async review(signal) {
			const command = settings.check;
			if (!command || changed.size === 0) return undefined;
			const confined = permissions.mode !== 'full' && !(await permissions.sandbox.problem());
			const result = await runUserCommand(context, {command, title: `Check ${oneLine(command)}`, confined, signal});
			signal.throwIfAborted();
			checkRuns.push(result.ran ?? {command, exitCode: null});
			if (result.status === 'done') return undefined;
			if (checkRuns.length > maxRetries)
				throw new Error(`The check still fails after ${maxRetries} tries to fix it: ${oneLine(command)}`);
			return `The check \`${command}\` failed, so the task is not done. Fix the cause.\n${result.text}`;
		},

		async onTurnEnd() {
			// The checkpoint also knows of changes that no call reported, such as a background command's.
			const files = [...new Set([...changed, ...(await workspace.checkpoints.endTurn())])];
			if (files.length > 0) events.emit({type: 'receipt', files, commands: sinceLastChange, checks: checkRuns});
		},
	};
}
