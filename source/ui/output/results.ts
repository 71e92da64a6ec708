import chalk from 'chalk';
import {outcomeOf} from '../../protocol/describe.ts';
import type {Display, ResultMessage} from '../../protocol/messages.ts';
import {printable} from '../../protocol/text.ts';

export function displayLines(display: Display | undefined): string[] {
	if (display?.kind === 'output') return printable(display.text).trimEnd().split('\n');
	if (display?.kind !== 'diff') return [];
	const colour = (line: string) =>
		(line[0] === '+' ? chalk.green : line[0] === '-' ? chalk.red : chalk.dim)(printable(line));
	return display.hunks.flatMap(hunk => hunk.lines.map(colour));
}

export function resultLines(result: ResultMessage): string[] {
	const mark = result.status === 'done' ? chalk.green('●') : chalk.red('✗');
	return [
		`${mark} ${printable(result.title)}  ${chalk.dim(printable(outcomeOf(result)))}`,
		...displayLines(result.display),
	];
}
