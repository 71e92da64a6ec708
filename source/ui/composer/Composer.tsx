import {useSyncExternalStore} from 'react';
import {listRows} from '../dialogs/Dialog.tsx';
import {Panel, useSurroundings} from '../live/Panel.tsx';
import {style} from '../style.ts';
import {chipPattern, layOut} from './buffer.ts';
import type {ComposerState} from './composerState.ts';

const maxMenuRows = 8;

export const textColumns = (columns: number) => Math.max(4, columns - 4);

export function Composer({state}: {state: ComposerState}) {
	const {screen, room} = useSurroundings();
	useSyncExternalStore(state.subscribe, () => state.version);
	const menu = listRows(state.menu?.items ?? [], state.chosen, Math.min(maxMenuRows, room - 1));
	const {rows, x, y, top} = layOut(state.draft.buffer, textColumns(screen.columns), room - menu.length);
	const mark = (state.draft.buffer.text.startsWith('!') ? style.notable : style.accent)('›');
	const text = rows.map(
		(row, index) => `${index + top === 0 ? mark : ' '} ${row.replace(chipPattern, chip => style.accent(chip))}`,
	);
	return <Panel rows={[...text, ...menu]} cursor={{x: x + 2, y}} />;
}
