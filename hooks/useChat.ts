import {useCallback, useMemo, useSyncExternalStore} from 'react';
import type {Assistant} from '../source/assistant/assistant.ts';
import type {Chat} from '../source/assistant/chat.ts';
import {standaloneChat} from '../source/assistant/standalone.ts';
import {messageOf} from '../source/base/errors.ts';
import type {ChatEvent} from '../source/base/events.ts';
import type {Prompt} from '../source/base/messages.ts';
import {useNextCommit} from './useNextCommit.ts';

type AnswerState = {
	/** The latest answer, as far as it has streamed. */
	answer: string;
	/** An answer is on its way. */
	loading: boolean;
	error: string | undefined;
};

const frameMs = 25;

function next(state: AnswerState, event: ChatEvent): AnswerState {
	switch (event.type) {
		case 'turn_start':
		case 'request':
		case 'restart':
			return {answer: '', loading: true, error: undefined};
		case 'text':
			return {...state, answer: state.answer + event.text};
		case 'answer':
			return {...state, answer: event.message.text, loading: event.message.calls.length === 0};
		case 'turn_end':
			// Part of an answer must not be taken for a completed one.
			return {answer: event.outcome === 'done' ? state.answer : '', loading: false, error: event.error};
		default:
			return state;
	}
}

/** A chat's stream as an external store for React. Text is batched, since every change costs a render. */
class AnswerStore {
	readonly #open: () => Chat;
	readonly #listeners = new Set<() => void>();
	#chat?: Chat;
	#unsubscribe?: () => void;
	#latest: AnswerState = {answer: '', loading: false, error: undefined};
	#published = this.#latest;
	#publishedAt = 0;
	#timer?: NodeJS.Timeout;

	/** A chat that is given as a function is opened by the first `send`, so that bad settings become `error`. */
	constructor(chat: Chat | (() => Chat)) {
		this.#open = typeof chat === 'function' ? chat : () => chat;
		if (typeof chat !== 'function') this.#chat = chat;
	}

	snapshot = (): AnswerState => this.#published;

	subscribe = (listener: () => void): (() => void) => {
		this.#listeners.add(listener);
		this.#follow();
		return () => {
			this.#listeners.delete(listener);
			this.#unsubscribe?.();
			this.#unsubscribe = undefined;
		};
	};

	async send(prompt: string | Prompt): Promise<void> {
		const before = this.#latest;
		try {
			this.#chat ??= this.#open();
			this.#follow();
			await this.#chat.send(prompt);
		} catch (error) {
			// A turn that started reports its own end.
			if (this.#latest !== before) return;
			this.#latest = {...before, error: messageOf(error)};
			this.#publish();
		}
	}

	#follow(): void {
		this.#unsubscribe ??= this.#chat?.events.subscribe(event => {
			this.#latest = next(this.#latest, event);
			if (event.type !== 'text') return this.#publish();
			// Even with no wait, the rest of what has arrived gets into this frame.
			this.#timer ??= setTimeout(() => this.#publish(), Math.max(0, this.#publishedAt + frameMs - Date.now()));
		});
	}

	#publish(): void {
		if (this.#published === this.#latest) return;
		clearTimeout(this.#timer);
		this.#timer = undefined;
		this.#published = this.#latest;
		this.#publishedAt = this.#latest.answer ? Date.now() : 0;
		for (const listener of this.#listeners) listener();
	}
}

export type ChatState = AnswerState & {
	/** Resolves once the first answer is complete and rendered. It never rejects: see `error`. */
	send(prompt: string | Prompt): Promise<void>;
};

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
