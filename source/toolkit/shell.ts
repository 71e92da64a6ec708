import {findOutsideProject, type Program} from '../workspace/process.ts';
import type {Workspace} from '../workspace/workspace.ts';
import {type ProgramResult, runProgram} from './program.ts';
import type {ToolContext} from './tool.ts';

/**
 * Node gives a child sockets, which it cannot open as `/dev/stdin` or `/dev/stderr`, so these put real pipes between.
 * One pipe for both outputs also keeps them in order.
 */
const plumbing = {
	output: `> >(trap '' TERM; command -p cat) 2>&1`,
	inputAndOutput: `< <(command -p cat) > >(trap '' TERM; command -p cat) 2>&1`,
	eachStream: '< <(command -p cat) > >(command -p cat) 2> >(command -p cat >&2)',
};

type Pipes = keyof typeof plumbing;

function bashProgram(script: string, {env, project}: Workspace): Program {
	const file = findOutsideProject('bash', env.PATH, project) ?? '/bin/bash';
	return {file, args: ['--norc', '-c', '--', script, 'bash']};
}

/** `exec` passes over bash's builtins. The `exit` keeps this shell as the parent, to turn a signal into an exit code. */
export function piped(program: Program, workspace: Workspace, pipes: Pipes): Program {
	const {file, args} = bashProgram(`exec ${plumbing[pipes]}; (exec -- "$@"); exit`, workspace);
	return {file, args: [...args, program.file, ...program.args]};
}

/** Always bash, whatever the user's own shell: that is the grammar by which commands are judged. */
export function shellProgram(command: string, workspace: Workspace, pipes: Pipes = 'output'): Program {
	if (command.includes('\0')) throw new Error('A command cannot hold a NUL character.');
	return piped(bashProgram(command, workspace), workspace, pipes);
}

/** Runs a command line in the project. It asks no permission and takes no checkpoint. */
export async function runShell(command: string, context: ToolContext, timeoutSeconds?: number): Promise<ProgramResult> {
	return runProgram(shellProgram(command, context.workspace), {timeoutSeconds}, context);
}
