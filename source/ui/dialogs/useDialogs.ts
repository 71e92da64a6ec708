import {useMemo, useRef, useState} from 'react';
import type {Question} from './Dialog.tsx';
import type {Item} from './list.ts';

/** Each resolves to `undefined` when the user cancels. */
export type Dialogs = {
	pick<Choice extends Item>(title: string, items: Choice[]): Promise<Choice | undefined>;
	askText(title: string, options?: {secret?: boolean}): Promise<string | undefined>;
};

/** Questions as promises. One that is asked while another is open waits its turn. */
export function useDialogs(): [open: (Question & {id: number}) | undefined, dialogs: Dialogs] {
	const [waiting, setWaiting] = useState<Array<Question & {id: number}>>([]);
	const serial = useRef(0);
	const dialogs = useMemo((): Dialogs => {
		const ask = (question: Omit<Question, 'settle'>) =>
			new Promise<number | string | undefined>(resolve => {
				const id = ++serial.current;
				const settle = (answer?: number | string) => {
					setWaiting(list => list.filter(each => each.id !== id));
					resolve(answer);
				};
				setWaiting(list => [...list, {...question, id, settle}]);
			});
		return {
			pick: async (title, items) => items[Number(await ask({title, items}))],
			askText: async (title, options) => (await ask({title, ...options}))?.toString(),
		};
	}, []);
	return [waiting[0], dialogs];
}
