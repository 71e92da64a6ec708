import {useCallback, useEffect, useRef, useState} from 'react';

/** Gives a function whose promise settles after the next render's effects, or on unmount. */
export function useNextCommit(): () => Promise<void> {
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
