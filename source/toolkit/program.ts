import {tail, withoutColour} from '../protocol/text.ts';
import {OutputBuffer} from '../workspace/outputBuffer.ts';
import {copyLimit} from '../workspace/outputCopies.ts';
import {type ProcessEnd, type ProcessOptions, type Program, runProcess} from '../workspace/process.ts';
import {programEnvironment} from './programEnvironment.ts';
import type {ToolContext} from './tool.ts';

export type ProgramOptions = {env?: Record<string, string>; input?: string; timeoutSeconds?: number};

export type ProgramResult = ProcessEnd & {output: string};

const progressEveryMs = 50;
const progressLimit = 4000;

/** The rest of a result is left for what is said about the output, and about how the program ended. */
export const roomForOutput = (limit: number) => limit - Math.min(700, Math.floor(limit / 2));

/** Passes on only the latest output, a few times a second, so that a flood costs the screen little. */
function throttled(progress: ToolContext['progress']) {
	let waiting = '';
	let timer: NodeJS.Timeout | undefined;
	const flush = () => {
		clearTimeout(timer);
		timer = undefined;
		if (waiting) progress(withoutColour(waiting));
		waiting = '';
	};
	const add = (text: string) => {
		waiting = tail(text.length < progressLimit ? waiting + text : text, progressLimit);
		timer ??= setTimeout(flush, progressEveryMs);
	};
	return {add, flush};
}

/** Runs a program in the project, confined if the call must be, and hands on all its output with secrets masked. */
export async function streamProgram(
	program: Program,
	{env, ...options}: ProgramOptions & Pick<ProcessOptions, 'background'>,
	{workspace, signal, sandbox}: Pick<ToolContext, 'workspace' | 'signal' | 'sandbox'>,
	onOutput: (text: string) => void,
): Promise<ProcessEnd> {
	const masks = {stdout: workspace.secrets.stream(), stderr: workspace.secrets.stream()};
	const plainEnv = {...programEnvironment(workspace.env), PWD: workspace.project, ...env};
	const confined = await sandbox?.confine(program, plainEnv);
	const end = await runProcess(confined?.program ?? program, {
		...options,
		cwd: workspace.project,
		env: confined?.env ?? plainEnv,
		signal,
		onOutput: (text, stream) => onOutput(masks[stream].write(text)),
	}).finally(confined?.release);
	onOutput(masks.stdout.end() + masks.stderr.end());
	return end;
}

/**
 * How a tool that declares a `run` effect starts a program: in the project, with its output shown and bounded.
 * After a time-out or an interruption it still resolves, with the output so far.
 */
export async function runProgram(
	program: Program,
	options: ProgramOptions,
	context: ToolContext,
): Promise<ProgramResult> {
	const output = new OutputBuffer(copyLimit);
	const shown = throttled(context.progress);
	const end = await streamProgram(program, options, context, text => {
		output.add(text);
		shown.add(text);
	});
	shown.flush();
	return {...end, output: context.workspace.outputs.present(output, roomForOutput(context.limit))};
}
