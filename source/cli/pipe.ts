import type {Assistant} from '../assistant/assistant.ts';
import {refusalsIn, runTurn, summarizeTurn, type TurnReport} from '../assistant/turn.ts';
import {narrator} from '../base/describe.ts';
import {UsageError} from '../base/errors.ts';
import type {Prompt} from '../base/messages.ts';
import type {OutputFormat} from './flags.ts';
import {print, printError, readPipedInput} from './streams.ts';

export async function readPrompt(argument: string): Promise<Prompt> {
	const piped = await readPipedInput();
	if (!argument.trim() && !piped.trim())
		throw new UsageError('There is no prompt; give one as an argument, or pipe it in.');
	if (!argument.trim()) return {text: piped.trimEnd()};
	return {text: argument, context: piped.trim() ? `<stdin>\n${piped.replace(/\r?\n$/, '')}\n</stdin>` : undefined};
}

function exitCodeOf(report: TurnReport): number {
	const done = refusalsIn(report).length > 0 ? 3 : 0;
	return {done, failed: 1, misconfigured: 2, limit: 4, interrupted: 130}[report.outcome];
}

/** Runs one turn with no UI, and returns the exit code. */
export async function runHeadless(
	assistant: Assistant,
	prompt: Prompt,
	format: OutputFormat,
	resume?: string,
): Promise<number> {
	if (format === 'stream-json') assistant.events.subscribe(event => print(`${JSON.stringify(event)}\n`));
	assistant.events.subscribe(narrator(printError));
	if (resume !== undefined) assistant.history.resume(resume);
	process.once('SIGINT', () => assistant.chat.interrupt());
	const report = await runTurn(assistant, prompt, 'refused');
	const summary = summarizeTurn(report, assistant.history.conversation.id, process.uptime() * 1000);
	if (format !== 'text') print(`${JSON.stringify({type: 'result', ...summary})}\n`);
	else if (report.answer) print(`${report.answer}\n`);
	return exitCodeOf(report);
}
