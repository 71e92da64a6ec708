import {findOutsideProject, type Program} from '../workspace/process.ts';
import type {Workspace} from '../workspace/workspace.ts';
import {type ProgramResult, runProgram} from './program.ts';
import type {ToolContext} from './tool.ts';

/**
 * Node gives a child sockets, on which `> /dev/stderr` fails, so output passes through one real pipe. That also keeps
 * stdout and stderr in order. The `exit` keeps this shell as the parent, to turn a signal into an exit code.
 */
const throughPipe = `exec > >(trap '' TERM; command -p cat) 2>&1; "$@"; exit`;

/** Always bash, whatever the user's own shell: that is the grammar by which commands are judged. */
export function shellProgram(command: string, {env, project}: Workspace, plumbing = throughPipe): Program {
	if (command.includes('\0')) throw new Error('A command cannot hold a NUL character.');
	if (process.platform === 'win32') throw new Error('Commands need Linux or macOS. On Windows, run Inkling in WSL.');
	const bash = findOutsideProject('bash', env.PATH, project) ?? '/bin/bash';
	const run = (script: string) => ['--norc', '-c', '--', script, 'bash'];
	return {file: bash, args: [...run(plumbing), bash, ...run(command)]};
}

/** Runs a command line in the project. It asks no permission and takes no checkpoint. */
export async function runShell(command: string, context: ToolContext, timeoutSeconds?: number): Promise<ProgramResult> {
	return runProgram(shellProgram(command, context.workspace), {timeoutSeconds}, context);
}
