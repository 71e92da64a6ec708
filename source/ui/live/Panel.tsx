import {Box, Text, useCursor} from 'ink';
import {createContext, useContext} from 'react';
import type {Screen} from '../output/screen.ts';
import {cutToRow} from '../style.ts';

/** What surrounds whichever input has the keyboard, and the rows that are left for it. */
export type Surroundings = {screen: Screen; above: string[]; status: string; room: number};

export const SurroundingsContext = createContext<Surroundings | undefined>(undefined);

export function useSurroundings(): Surroundings {
	const surroundings = useContext(SurroundingsContext);
	if (!surroundings) throw new Error('The live area is missing its surroundings.');
	return surroundings;
}

export type Cursor = {x: number; y: number};

/** The live area. Its rows never wrap, so its height is known and it cannot outgrow the window. */
export function Panel({rows, cursor}: {rows: string[]; cursor: Cursor}) {
	const {screen, above, status, room} = useSurroundings();
	const all = [...above, ...rows.slice(0, room), ...(status ? [status] : [])].map(row =>
		cutToRow(row, screen.columns - 1),
	);
	const y = above.length + Math.min(cursor.y, room - 1);
	screen.aboveCursor = all.slice(0, y);
	useCursor().setCursorPosition({x: Math.min(cursor.x, screen.columns - 1), y});
	return (
		<Box flexDirection="column">
			{all.map((row, index) => (
				// biome-ignore lint/suspicious/noArrayIndexKey: a row is known by its place
				<Text key={index}>{row || ' '}</Text>
			))}
		</Box>
	);
}
