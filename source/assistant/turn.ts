import {UsageError} from '../base/errors.ts';
import type {ChatEvent, Outcome, Receipt} from '../base/events.ts';
import {addUsage, type Call, noUsage, type Prompt, type ResultMessage, type Usage} from '../base/messages.ts';
import type {Executor} from '../toolkit/executor.ts';
import type {Chat} from './chat.ts';

export type TurnReport = {
	outcome: Outcome | 'misconfigured';
	error?: string;
	/** The final answer, if the turn reached one. */
	answer: string;
	steps: number;
	usage: Usage;
	receipt?: Receipt;
	calls: Array<{call: Call; result?: ResultMessage}>;
};

/** Which calls a report lists. All of them, with their results, take memory that grows with the turn. */
export type Listed = 'all' | 'refused';

function record(report: TurnReport, event: ChatEvent, listed: Listed): void {
	if (event.type === 'request') report.steps++;
	if (event.type === 'usage') report.usage = addUsage(report.usage, event.usage);
	if (event.type === 'receipt') report.receipt = event;
	if (event.type === 'turn_end') Object.assign(report, {outcome: event.outcome, error: event.error});
	if (event.type === 'turn_end' && event.outcome === 'interrupted') report.answer = '';
	if (event.type === 'answer') {
		report.answer = event.message.calls.length === 0 ? event.message.text : '';
		report.calls.push(...event.message.calls.map(call => ({call})));
	}
	if (event.type === 'tool_result') {
		const made = report.calls.findLast(({call}) => call.id === event.message.callId);
		if (made) made.result = event.message;
		if (made && listed === 'refused' && event.message.status !== 'refused')
			report.calls.splice(report.calls.lastIndexOf(made), 1);
	}
}

/** The turn loop of every front end but the terminal, whose two hooks are its two halves. */
export async function runTurn(
	{chat, executor}: {chat: Chat; executor: Pick<Executor, 'run'>},
	prompt: string | Prompt,
	listed: Listed = 'all',
): Promise<TurnReport> {
	const report: TurnReport = {outcome: 'done', answer: '', steps: 0, usage: noUsage, calls: []};
	const unsubscribe = chat.events.subscribe(event => record(report, event, listed));
	try {
		let answer = await chat.send(prompt);
		while (answer.calls.length > 0) answer = await chat.reply(await executor.run(answer));
	} catch (error) {
		if (report.outcome === 'done') throw error;
		if (error instanceof UsageError) report.outcome = 'misconfigured';
	} finally {
		unsubscribe();
	}
	return report;
}
