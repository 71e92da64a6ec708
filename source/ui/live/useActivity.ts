import {useEffect, useReducer, useRef, useState} from 'react';
import {useEvents} from '../../../hooks/index.ts';
import type {Assistant} from '../../assistant/assistant.ts';
import {Activity} from './activity.ts';

const soonMs = 100;

/** Follows the assistant's activity. No timer runs while it is idle, or at all when `isStill`. */
export function useActivity(assistant: Assistant, isStill: boolean): Activity {
	const [activity] = useState(() => new Activity());
	const [, redraw] = useReducer(frame => frame + 1, 0);
	const timer = useRef<NodeJS.Timeout>(undefined);
	useEvents(assistant, event => {
		const urgency = activity.record(event);
		if (urgency === 'now') redraw();
		if (urgency !== 'soon') return;
		timer.current ??= setTimeout(() => {
			timer.current = undefined;
			redraw();
		}, soonMs);
	});
	const ticks = !activity.isIdle && !isStill;
	useEffect(() => {
		const clock = ticks ? setInterval(redraw, 1000) : undefined;
		return () => clearInterval(clock);
	}, [ticks]);
	return activity;
}
