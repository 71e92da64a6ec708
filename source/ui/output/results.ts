import {outcomeOf} from '../../protocol/describe.ts';
import type {Display, ResultMessage} from '../../protocol/messages.ts';
import {count, printable} from '../../protocol/text.ts';
import {asRow, cutToRow, style, wrap} from '../style.ts';
import {diffRows} from './diff.ts';

const foldedDiffLines = 20;
const foldedOutputLines = 5;

const foldNote = (hidden: number, hint = ' (ctrl+o shows all)') =>
	hidden > 0 ? [style.faint(`  … ${count(hidden, 'more line')}${hint}`)] : [];

export function wholeDisplay(display: Display | undefined): string[] {
	if (display?.kind !== 'diff') return display?.text ? printable(display.text).trimEnd().split('\n') : [];
	const listed = display.hunks.reduce((sum, hunk) => sum + hunk.lines.filter(line => line[0] !== ' ').length, 0);
	return [
		...diffRows(display.hunks, Number.POSITIVE_INFINITY),
		...foldNote(display.added + display.removed - listed, ', too many to show'),
	];
}

function foldedDisplay(display: Display | undefined, columns: number): string[] {
	if (display?.kind === 'diff') {
		const total = display.hunks.reduce((sum, hunk) => sum + hunk.lines.length, 0);
		return [
			...diffRows(display.hunks, foldedDiffLines).map(row => cutToRow(row, 3 * columns)),
			...foldNote(total - foldedDiffLines),
		];
	}
	if (display?.kind !== 'output' || !display.text.trim()) return [];
	const lines = display.text.trimEnd().split(/\r?\n/);
	const shown = lines.slice(-foldedOutputLines).map(line => cutToRow(style.faint(`  ${asRow(line)}`), columns));
	return [...foldNote(lines.length - shown.length), ...shown];
}

/** `wasPreviewed` leaves out a diff that an approval has just shown. */
export function resultRows(result: ResultMessage, columns: number, wasPreviewed: boolean): string[] {
	const {status, display, ran} = result;
	const title = `${status === 'done' ? style.good('●') : style.bad('✗')} ${asRow(result.title).replace(/^\S+/, verb => style.strong(verb))}`;
	const outcome = printable(outcomeOf(result));
	if (status !== 'done' && !ran) return [title, ...wrap(outcome, columns - 2).map(row => `  ${style.bad(row)}`)];
	const detail = wasPreviewed && display?.kind === 'diff' ? [] : foldedDisplay(display, columns);
	return [outcome ? `${title}  ${(status === 'done' ? style.faint : style.bad)(outcome)}` : title, ...detail];
}
