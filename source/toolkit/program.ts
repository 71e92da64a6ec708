import {OutputBuffer, type Program, runProcess} from '../workspace/process.ts';
import type {ToolContext} from './tool.ts';

export type ProgramOptions = {env?: Record<string, string>; input?: string};

export type ProgramResult = {exitCode: number | null; output: string};

/** How a tool that declares a `run` effect starts a program: in the project, with its output shown and bounded. */
export async function runProgram(
	program: Program,
	{env, input}: ProgramOptions,
	context: ToolContext,
): Promise<ProgramResult> {
	const output = new OutputBuffer(context.limit - 100);
	const {exitCode} = await runProcess(program, {
		cwd: context.workspace.project,
		env: {...process.env, ...env},
		input,
		signal: context.signal,
		onOutput(text) {
			output.add(text);
			context.progress(text);
		},
	});
	return {exitCode, output: String(output)};
}
