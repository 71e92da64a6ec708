import type {Host} from './extension.ts';

const mostCharacters = 100_000;

/**
 * Keeps a paragraph of the system prompt up to date. `write` runs before each request, and is told how many characters
 * make about a quarter of the window.
 */
export function addParagraph({instructions, participants}: Host, write: (room: number) => string): void {
	const index = instructions.push(write(mostCharacters)) - 1;
	participants.push({
		offer(tools, window = mostCharacters) {
			instructions[index] = write(Math.min(window, mostCharacters));
			return tools;
		},
	});
}
