import {useCallback, useEffect, useMemo, useRef, useState, useSyncExternalStore} from 'react';
import type {Assistant} from '../source/assistant/assistant.ts';
import {standaloneChat} from '../source/assistant/standalone.ts';
import type {Prompt} from '../source/protocol/messages.ts';
import {type AnswerState, AnswerStore} from './answerStore.ts';

export type ChatState = AnswerState & {
	/** Resolves once the first answer is complete and rendered. It never rejects: see `error`. */
	send(prompt: string | Prompt): Promise<void>;
};

/** Gives a function whose promise settles after the next render's effects, or on unmount. */
function useNextCommit(): () => Promise<void> {
	const waiting = useRef<Array<() => void> | undefined>([]);
	const [, rerender] = useState({});
	useEffect(() => {
		const rendered = waiting.current?.splice(0) ?? [];
		for (const resolve of rendered) resolve();
	});
	useEffect(() => {
		waiting.current ??= [];
		return () => {
			for (const resolve of waiting.current ?? []) resolve();
			waiting.current = undefined;
		};
	}, []);
	return useCallback(
		() =>
			new Promise(resolve => {
				if (!waiting.current) return resolve();
				waiting.current.push(resolve);
				rerender({});
			}),
		[],
	);
}

/** Streams answers. With no assistant, it reads the environment and teaches the JSON action format. */
export function useChat(assistant?: Assistant): ChatState {
	const chat = assistant?.chat;
	const store = useMemo(() => new AnswerStore(chat ?? standaloneChat), [chat]);
	const state = useSyncExternalStore(store.subscribe, store.snapshot);
	// Or else two prompts sent in a row could hide the first answer from `useToolExecutor`.
	const nextCommit = useNextCommit();
	const send = useCallback((prompt: string | Prompt) => store.send(prompt).then(nextCommit), [store, nextCommit]);
	return {...state, send};
}
