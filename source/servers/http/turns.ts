import {endBackgroundCommands} from '../../../tools/background.ts';
import type {Assistant} from '../../assistant/assistant.ts';
import {summaryOf} from '../../assistant/summary.ts';
import {runTurn, type TurnReport} from '../../assistant/turn.ts';
import {Line} from '../line.ts';
import {Rejection} from './rejection.ts';

export type Reply = {status: number; body: {success: boolean; error?: string; data?: object}};

const mostInLine = 32;

function statusOf({outcome, steps, receipt}: TurnReport): number {
	const lastCheck = receipt?.checks.at(-1);
	const isModelsFault = steps > 0 && (!lastCheck || lastCheck.exitCode === 0);
	return {done: 200, limit: 422, failed: isModelsFault ? 502 : 422, misconfigured: 500, interrupted: 503}[outcome];
}

function messageIn({answer, calls}: TurnReport): object {
	return {
		content: answer,
		tool_calls: calls.map(({call, result}) => ({
			id: call.id,
			function: {name: call.name, arguments: call.arguments},
			status: result?.status ?? 'failed',
			result: result?.text ?? null,
		})),
	};
}

/**
 * Gives each request a conversation of its own, one after another. Run together, one's checkpoint would take in
 * another's changes, and undo could not tell them apart.
 */
export class Turns {
	readonly #assistant: Assistant;
	readonly #line = new Line();

	constructor(assistant: Assistant) {
		this.#assistant = assistant;
	}

	run(prompt: string, signal: AbortSignal): Promise<Reply> {
		if (this.#line.length >= mostInLine)
			throw new Rejection(429, `${mostInLine} requests are already in line; try again later.`, {'retry-after': '5'});
		return this.#line.run(signal, own => this.#run(prompt, own));
	}

	stop(): Promise<void> {
		return this.#line.stop();
	}

	async #run(query: string, signal: AbortSignal): Promise<Reply> {
		const {chat, history, registry, workspace} = this.#assistant;
		const started = performance.now();
		signal.addEventListener('abort', () => chat.interrupt());
		try {
			const report = await runTurn(this.#assistant, query);
			const summary = summaryOf(report, history.conversation.id, performance.now() - started);
			const data = {
				query,
				llm_response: {message: messageIn(report)},
				tools_available: registry.list().length > 0,
				...summary,
			};
			const error = summary.is_error ? summary.result : undefined;
			return {status: statusOf(report), body: {success: !summary.is_error, error, data}};
		} finally {
			await endBackgroundCommands(workspace);
			history.clear();
		}
	}
}
