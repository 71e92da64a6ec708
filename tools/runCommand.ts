import * as z from 'zod/mini';
import {oneLine} from '../source/base/text.ts';
import {createNamedTool, type ToolContext, toolOutput} from '../source/toolkit/tool.ts';
import {endNotes, isolationNote, reportJob, withNotes} from './commandResult.ts';

const defaultSeconds = 120;
const maxSeconds = 3600;
const startUpMs = 1000;

async function startInBackground(command: string, timeoutSeconds: number | undefined, context: ToolContext) {
	const {shellProgram, streamProgram} = await import('../source/exec/program.ts');
	const {workspace, sandbox} = context;
	const program = shellProgram(command, workspace);
	const job = workspace.jobs.start({
		command,
		confined: sandbox !== undefined,
		run(signal, onOutput) {
			const unwatch = workspace.checkpoints.watchBackground();
			const options = {timeoutSeconds, background: true};
			return streamProgram(program, options, {workspace, sandbox, signal}, onOutput).finally(unwatch);
		},
	});
	await job.waitForNews(startUpMs, context.signal);
	if (context.signal.aborted) await job.stop();
	const ran = {command, exitCode: job.end?.exitCode ?? null, ...(!job.end && {running: true})};
	const report = reportJob(job, context);
	const text = sandbox && !job.end ? `${report.text}\n[${isolationNote}]` : report.text;
	return toolOutput({...report, text, waiting: undefined, ran});
}

export const runCommand = createNamedTool({
	name: 'run_command',
	description: 'Run bash. timeout in seconds.',
	parameters: z.object({
		command: z.string(),
		timeout: z.optional(z.number()),
		background: z.optional(z.boolean()),
		unsandboxed: z.optional(z.boolean()),
	}),
	mayOnlyRead: true,
	timeoutSeconds: Number.POSITIVE_INFINITY,
	effects: ({command, unsandboxed}) => [{kind: 'run', command, unsandboxed}],
	title: ({command}) => `Run ${oneLine(command)}`,
	preview({command}, {workspace}) {
		workspace.secrets.assertNoMask(command);
		return {kind: 'output', text: command};
	},
	async execute({command, timeout = 0, background}, context) {
		if (!command.trim()) throw new Error('The command is empty.');
		context.workspace.secrets.assertNoMask(command);
		if (background) return startInBackground(command, timeout > 0 ? timeout : undefined, context);
		const {runShell} = await import('../source/exec/program.ts');
		const result = await runShell(command, context, timeout > 0 ? Math.min(timeout, maxSeconds) : defaultSeconds);
		const {output, exitCode} = result;
		return withNotes(output, endNotes(command, result, context.sandbox !== undefined), {
			failed: exitCode !== 0,
			ran: {command, exitCode},
		});
	},
});
