import type {Assistant} from '../assistant/assistant.ts';
import {runTurn, type TurnReport} from '../assistant/turn.ts';
import {argumentsOf} from '../model/wire/history.ts';
import {outcomeOf, receiptLines} from '../protocol/describe.ts';
import {UsageError} from '../protocol/errors.ts';
import type {ChatEvent} from '../protocol/events.ts';
import type {Prompt} from '../protocol/messages.ts';
import type {OutputFormat} from './flags.ts';
import {print, printError, readPipedInput} from './streams.ts';

export async function readPrompt(argument: string): Promise<Prompt> {
	const piped = await readPipedInput();
	if (!argument.trim() && !piped.trim())
		throw new UsageError('There is no prompt; give one as an argument, or pipe it in.');
	if (!argument.trim()) return {text: piped.trimEnd()};
	return {text: argument, context: piped.trim() ? `<stdin>\n${piped.replace(/\r?\n$/, '')}\n</stdin>` : undefined};
}

function activityOf(event: ChatEvent): string | undefined {
	switch (event.type) {
		case 'tool_result': {
			const {title, remedy} = event.message;
			return [title, outcomeOf(event.message)].filter(Boolean).join(': ') + (remedy ? ` To allow it, ${remedy}.` : '');
		}
		case 'retry':
			return `${event.reason} Trying again in ${Math.ceil(event.delayMs / 1000)} s.`;
		case 'receipt':
			return receiptLines(event).join('\n');
		case 'notice':
			return event.text;
		case 'turn_end':
			return event.outcome === 'interrupted' ? 'Interrupted.' : event.error;
		default:
			return undefined;
	}
}

const refusalsIn = (report: TurnReport) => report.calls.filter(({result}) => result?.status === 'refused');

function resultOf(report: TurnReport, sessionId: string): object {
	const {outcome, usage} = report;
	return {
		type: 'result',
		subtype: outcome === 'done' ? 'success' : outcome === 'limit' ? 'error_max_turns' : 'error_during_execution',
		is_error: outcome !== 'done',
		result: outcome === 'done' ? report.answer : (report.error ?? 'Interrupted.'),
		session_id: sessionId,
		num_turns: report.steps,
		duration_ms: Math.round(process.uptime() * 1000),
		usage: {input_tokens: usage.input, output_tokens: usage.output, cached_input_tokens: usage.cached},
		total_cost_usd: usage.cost ?? null,
		permission_denials: refusalsIn(report).map(({call}) => ({
			tool_name: call.name,
			tool_use_id: call.id,
			tool_input: argumentsOf(call),
		})),
		files_changed: report.receipt?.files ?? [],
		checks: (report.receipt?.checks ?? []).map(({command, exitCode}) => ({
			command,
			exit_code: exitCode,
			passed: exitCode === 0,
		})),
	};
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
	assistant.events.subscribe(event => {
		if (format === 'stream-json') print(`${JSON.stringify(event)}\n`);
		const activity = activityOf(event);
		if (activity) printError(activity);
	});
	if (resume !== undefined) assistant.history.resume(resume);
	process.once('SIGINT', () => assistant.chat.interrupt());
	const report = await runTurn(assistant, prompt);
	if (format !== 'text') print(`${JSON.stringify(resultOf(report, assistant.history.conversation.id))}\n`);
	else if (report.answer) print(`${report.answer}\n`);
	return exitCodeOf(report);
}
