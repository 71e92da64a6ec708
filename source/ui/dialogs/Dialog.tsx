import {useReducer, useState} from 'react';
import {graphemesOf} from '../composer/buffer.ts';
import {Draft} from '../composer/draft.ts';
import {useKeys} from '../composer/keys.ts';
import {layOut} from '../composer/layout.ts';
import {Panel, useSurroundings} from '../live/Panel.tsx';
import {asRow, style} from '../style.ts';
import {type Item, listRows, moveChoice} from './list.ts';

/** With items, what is typed narrows them and the answer is an index. Without, the answer is what is typed. */
export type Question = {title: string; items?: Item[]; secret?: boolean; settle(answer?: number | string): void};

const mostRows = 8;

function narrow(items: Item[], query: string): Array<Item & {index: number}> {
	const words = query.toLowerCase().split(/\s+/);
	return items.flatMap((item, index) =>
		words.every(word => `${item.label} ${item.detail ?? ''}`.toLowerCase().includes(word)) ? {...item, index} : [],
	);
}

export function Dialog({title, items, secret, settle}: Question) {
	const {screen, room} = useSurroundings();
	const [state] = useState(() => ({draft: new Draft(), chosen: 0}));
	const [, redraw] = useReducer(frame => frame + 1, 0);
	const matches = () => narrow(items ?? [], state.draft.fullText);

	useKeys(stroke => {
		if (stroke.name === 'escape' || stroke.name === 'ctrl+c') return settle();
		if (stroke.name === 'enter' && !items) return settle(state.draft.fullText.trim());
		const found = matches();
		const match = found[state.chosen];
		if (stroke.name === 'enter') return match && settle(match.index);
		const moved = moveChoice(stroke.name, state.chosen, found.length);
		state.chosen = moved ?? 0;
		if (moved === undefined) state.draft.edit(stroke);
		redraw();
	});

	const {text, cursor} = state.draft.buffer;
	const hide = (part: string) => '•'.repeat(graphemesOf(part).length);
	const input = layOut(
		secret ? {text: hide(text), cursor: hide(text.slice(0, cursor)).length} : {text, cursor},
		screen.columns - 4,
		1,
	);
	const hint = text
		? ''
		: style.faint(items ? 'type to narrow · enter chooses · esc cancels' : 'enter accepts · esc cancels');
	const found = matches();
	const list = listRows(found, state.chosen, Math.max(1, Math.min(mostRows, room - 2)));
	const place = found.length > list.length ? style.faint(`  ${state.chosen + 1}/${found.length}`) : '';
	const rows = [style.strong(asRow(title)) + place, `${style.notable('?')} ${input.rows[0]}${hint}`, ...list];
	return (
		<Panel
			rows={items && list.length === 0 ? [...rows, style.faint('  Nothing matches.')] : rows}
			cursor={{x: input.x + 2, y: 1}}
		/>
	);
}
