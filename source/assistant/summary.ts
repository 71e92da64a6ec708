import {argumentsOf} from '../model/wire/history.ts';
import type {TurnReport} from './turn.ts';

export const refusalsIn = (report: TurnReport) => report.calls.filter(({result}) => result?.status === 'refused');

/** A turn as scripts see it, from a pipe or over HTTP. */
export function summaryOf(report: TurnReport, sessionId: string, durationMs: number) {
	const {outcome, usage} = report;
	return {
		subtype: outcome === 'done' ? 'success' : outcome === 'limit' ? 'error_max_turns' : 'error_during_execution',
		is_error: outcome !== 'done',
		result: outcome === 'done' ? report.answer : (report.error ?? 'Interrupted.'),
		session_id: sessionId,
		num_turns: report.steps,
		duration_ms: Math.round(durationMs),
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
