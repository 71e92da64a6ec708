import type {Job} from '../source/exec/jobs.ts';
import {roomForOutput} from '../source/exec/output.ts';
import type {ProgramResult} from '../source/exec/program.ts';
import {type ToolContext, type ToolOutput, toolOutput} from '../source/toolkit/tool.ts';

const sandboxSigns =
	/read-only file system|permission denied|operation not permitted|resource busy|network is unreachable|not resolve|name resolution|failed to connect|couldn't connect|cannot connect|connection refused|bwrap:|\.mcp\.json|\.env\b|(\.\.|\/home|\/root|\/Users)\/.{0,200}(no such file|not found)|(no such file|cannot find).{0,100}(\.\.|\/home|\/root|\/Users)\/|\b(EROFS|EACCES|EPERM|EBUSY|ENETUNREACH|ENOTFOUND|EAI_AGAIN|ECONNREFUSED)\b/i;

const failsSilently = /\b(curl|wget|nc|git stash)\b/;

/** The output, then each note in brackets on a line of its own. */
export function withNotes(output: string, notes: Array<string | false>, details: Partial<ToolOutput>): ToolOutput {
	const text = [output.trimEnd(), ...notes.map(note => note && `[${note}]`)].filter(Boolean).join('\n');
	return toolOutput({
		...details,
		text,
		display: {kind: 'output', text: details.ran ? text.replace(/\n?\[Exit code \d+\]$/, '') : text},
	});
}

export const sandboxHint =
	'It ran in a sandbox: no network, no secrets, no home folder or other projects, no writes to .git or outside the project. If that is the cause, set unsandboxed to ask the user.';

export const isolationNote =
	'It is in a sandbox, so no other command or browser can reach its ports. Start and test a server in one command, or set unsandboxed on both.';

/** How a command ended, and what the model can do about it. */
export function endNotes(
	command: string,
	{exitCode, timedOut, leftovers, output}: ProgramResult,
	confined: boolean,
): Array<string | false> {
	const stopped = timedOut
		? 'Timed out and was stopped. Raise timeout (seconds), or set background.'
		: 'Stopped before it finished.';
	return [
		leftovers && 'It left processes running, which were ended. To keep one, set background and leave out the &.',
		confined &&
			exitCode !== 0 &&
			(output.trim() ? sandboxSigns.test(output) : failsSilently.test(command)) &&
			sandboxHint,
		exitCode === null ? stopped : `Exit code ${exitCode}`,
	];
}

/** A background command's state, and its output since the last report. */
export function reportJob(job: Job, {workspace, limit}: ToolContext): ToolOutput {
	const output = workspace.outputs.present(job.takeOutput(), roomForOutput(limit));
	const {end, id} = job;
	if (!end) return withNotes(output, [`Running in the background, id ${id}. Use check_command.`], {waiting: true});
	const failed = end.exitCode !== 0 && !job.wasStopped;
	return withNotes(output, endNotes(job.command, {...end, output}, job.confined), {failed});
}
