import {useEffect, useRef, useState, useSyncExternalStore} from 'react';
import type {Assistant} from '../source/assistant/assistant.ts';
import {standaloneRunner} from '../source/assistant/standalone.ts';
import {describeResults} from '../source/base/describe.ts';

const noEvents = () => () => {};

/**
 * Runs the calls in each completed answer, once, and returns a description of the last ones run. With an
 * assistant, the results go back to the model. Without one, the actions are read from `answer`.
 */
export function useToolExecutor(answer: string, loading: boolean, assistant?: Assistant): string {
	const [result, setResult] = useState('');

	const unclaimed = useSyncExternalStore(assistant?.events.subscribe ?? noEvents, () => assistant?.chat.unclaimed);
	useEffect(() => {
		const completed = unclaimed && !loading && assistant?.chat.claim();
		if (!assistant || !completed) return;
		void assistant.executor.run(completed).then(results => {
			setResult(describeResults(results));
			// A failure reaches `useChat` as the end of the turn.
			return assistant.chat.reply(results).catch(() => {});
		});
	}, [unclaimed, loading, assistant]);

	const [runActions] = useState(standaloneRunner);
	const lastRun = useRef<string>(undefined);
	useEffect(() => {
		// The same words after another spell of loading are a new answer.
		if (loading) lastRun.current = undefined;
		if (loading || assistant || lastRun.current === answer) return;
		lastRun.current = answer;
		void runActions(answer ?? '').then(description => description !== undefined && setResult(description));
	}, [answer, loading, assistant, runActions]);

	return result;
}
