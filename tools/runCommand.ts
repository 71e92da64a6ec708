import * as z from 'zod/mini';
import {oneLine} from '../source/base/text.ts';
import {createNamedTool, toolOutput} from '../source/toolkit/tool.ts';
import {endNotes, isolationNote, withNotes} from './commandResult.ts';

const defaultSeconds = 120;
const maxSeconds = 3600;
const startUpMs = 1000;

export const runCommand = createNamedTool({
	name: 'run_command',
	description: 'Run bash. timeout in seconds.',
	parameters: z.object({
		command: z.string(),
		timeout: z.optional(z.number()),
		background: z.optional(z.boolean()),
		unsandboxed: z.optional(z.boolean()),
	}),
	// Offered in plan mode, where its effect lets only read-only commands through.
	readOnly: true,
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
		if (background) {
			const {BackgroundCommand} = await import('../source/exec/background.ts');
			const started = new BackgroundCommand(command, context, timeout > 0 ? timeout : undefined);
			await started.waitForNews(startUpMs, context.signal);
			if (context.signal.aborted) await started.stop();
			const ran = {command, exitCode: started.end?.exitCode ?? null, ...(!started.end && {running: true})};
			const report = started.report(context);
			const text = context.sandbox && !started.end ? `${report.text}\n[${isolationNote}]` : report.text;
			return toolOutput({...report, text, waiting: undefined, ran});
		}
		const {runShell} = await import('../source/exec/program.ts');
		const result = await runShell(command, context, timeout > 0 ? Math.min(timeout, maxSeconds) : defaultSeconds);
		const {output, exitCode} = result;
		return withNotes(output, endNotes(command, result, context.sandbox !== undefined), {
			failed: exitCode !== 0,
			ran: {command, exitCode},
		});
	},
});
