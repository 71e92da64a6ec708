import type {Permissions} from '../permissions/permissions.ts';
import {newId, type ResultMessage} from '../protocol/messages.ts';
import type {Executor} from '../toolkit/executor.ts';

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
		grant: {roams: true, sandbox: confined ? permissions.sandbox : undefined},
	});
}
