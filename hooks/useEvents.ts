import {useEffect, useRef} from 'react';
import type {Assistant} from '../source/assistant/assistant.ts';
import type {Listener} from '../source/base/events.ts';

/** Calls `listener` with everything that happens in the conversation. */
export function useEvents({events}: Assistant, listener: Listener): void {
	const latest = useRef(listener);
	latest.current = listener;
	useEffect(() => events.subscribe(event => latest.current(event)), [events]);
}
