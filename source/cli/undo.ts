import type {Assistant} from '../assistant/assistant.ts';
import {printable} from '../protocol/text.ts';
import {type Direction, reportLines, type UndoOptions} from '../workspace/checkpoints/report.ts';
import {print, printError} from './streams.ts';

/** Gives the exit code, which is 1 after a conflict or when there was nothing to do. */
export async function runUndo(direction: Direction, {workspace}: Assistant, options?: UndoOptions): Promise<number> {
	const report = await workspace.checkpoints[direction](options);
	const text = reportLines(report).join('\n');
	if (report.outcome === 'conflict' || report.outcome === 'nothing') {
		printError(
			report.outcome === 'conflict' ? `${text}\nPass --force to overwrite them; that can be taken back too.` : text,
		);
		return 1;
	}
	print(`${printable(text)}\n`);
	return 0;
}
