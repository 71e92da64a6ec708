import {useEffect, useMemo, useRef, useState, useSyncExternalStore} from 'react';
import type {Assistant} from '../source/assistant/assistant.ts';
import {readActions, standaloneAssistant} from '../source/assistant/standalone.ts';
import {Queue} from '../source/base/async.ts';
import {describeResults} from '../source/base/describe.ts';
import {messageOf} from '../source/base/errors.ts';
import {type Answer, interruptedResult, type ResultMessage} from '../source/base/messages.ts';
import {useNextCommit} from './useNextCommit.ts';

/** An answer's calls run once, however many components watch it and however often an effect is repeated. */
const taken = new WeakSet<Answer>();

const noEvents = () => () => {};

/** An assistant's chat has read its answer's calls already. The same words after more loading are a new answer. */
function useCompletedAnswer(answer: string, loading: boolean, assistant?: Assistant): Answer | undefined {
	const pending = useSyncExternalStore(assistant?.events.subscribe ?? noEvents, () => assistant?.chat.pending);
	return useMemo(() => {
		if (loading) return undefined;
		return assistant ? pending : readActions(answer ?? '');
	}, [answer, loading, assistant, pending]);
}

/** Gives the assistant to run calls with. One of the hook's own is opened on first use, and closed after its last. */
function useAssistant(given: Assistant | undefined, queue: Queue): () => Assistant {
	const own = useRef<Assistant>(undefined);
	useEffect(
		() => () => {
			void queue.run(async () => {
				await own.current?.close();
				own.current = undefined;
			});
		},
		[queue],
	);
	return () => {
		if (!given) own.current ??= standaloneAssistant();
		return given ?? (own.current as Assistant);
	};
}

/**
 * Runs the calls in each completed answer, once, and returns a description of the last ones run. With an assistant,
 * the results go back to the model.
 */
export function useToolExecutor(answer: string, loading: boolean, assistant?: Assistant): string;
/** Returns the latest answer's results as they come in. Each is rendered before anything that waited for it starts. */
export function useToolExecutor(
	answer: string,
	loading: boolean,
	assistant: Assistant | undefined,
	form: 'results',
): ResultMessage[];
export function useToolExecutor(answer: string, loading: boolean, given?: Assistant, form?: 'results') {
	const [results, setResults] = useState<ResultMessage[]>([]);
	const [queue] = useState(() => new Queue());
	const completed = useCompletedAnswer(answer, loading, given);
	const open = useAssistant(given, queue);
	const nextCommit = useNextCommit();

	async function run(answer: Answer): Promise<void> {
		const soFar: ResultMessage[] = [];
		const show = (result: ResultMessage) => {
			soFar.push(result);
			setResults(() => [...soFar]);
			return nextCommit();
		};
		try {
			const all = await open().executor.run(answer, form && show);
			if (!form) setResults(all);
			// A failure reaches `useChat` as the end of the turn.
			given?.chat.reply(all).catch(() => {});
		} catch (error) {
			setResults(answer.calls.map(call => ({...interruptedResult(call), text: messageOf(error)})));
		}
	}

	useEffect(() => {
		if (!completed?.calls.length || taken.has(completed)) return;
		taken.add(completed);
		void queue.run(() => run(completed));
	});

	return useMemo(() => (form ? results : describeResults(results)), [form, results]);
}
