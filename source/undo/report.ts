import {count, oneLine} from '../base/text.ts';

export type Direction = 'undo' | 'redo';

export type UndoOptions = {
	/** Only say what would happen. */
	dryRun?: boolean;
	/** Overwrite later edits that cannot be merged. The opposite command brings them back. */
	force?: boolean;
};

type FileReason = {file: string; reason: string};

/** Files are given by label, and folders end in a slash. After a conflict, nothing was changed. */
export type UndoReport = {
	direction: Direction;
	outcome: 'done' | 'preview' | 'conflict' | 'nothing';
	turns: Array<{id: string; label: string}>;
	restored: string[];
	removed: string[];
	/** Restored with later edits kept. */
	merged: string[];
	/** Files in ignored folders, such as build output, are counted and not listed. */
	generated: number;
	conflicts: FileReason[];
	/** Changed by the turns, and left as they are. */
	notCovered: FileReason[];
	/** Folders in which a command's changes may have gone unseen. */
	unwatched: string[];
	/** A turn was cut short, so whatever changed until the next run counts as its work. */
	recovered: boolean;
	/** A background command outlived a turn. */
	background: boolean;
};

const listLimit = 50;

export function shortList(names: string[], limit = 5): string {
	return names.slice(0, limit).join(', ') + (names.length > limit ? ` and ${names.length - limit} more` : '');
}

function section(verb: string, items: string[]): string[] {
	const lines = items.slice(0, listLimit).map(item => `  ${verb} ${item.replaceAll('\n', '\\n')}`);
	return items.length > listLimit ? [...lines, `  ${verb} ${items.length - listLimit} more`] : lines;
}

/** The report in words. Names and labels are outside text: pass each line through `printable`. */
export function reportLines(report: UndoReport): string[] {
	const {direction, outcome, turns} = report;
	if (outcome === 'nothing') return [`Nothing to ${direction}.`];
	const [only] = turns;
	const subject = only?.label && turns.length === 1 ? `"${oneLine(only.label, 60)}"` : count(turns.length, 'turn');
	const explained = (files: FileReason[]) => files.map(({file, reason}) => `${file} (${reason})`);
	if (outcome === 'conflict') {
		return [
			`Cannot ${direction} ${subject} without losing later changes, so nothing was changed.`,
			...section('conflict:', explained(report.conflicts)),
		];
	}
	const isDone = outcome === 'done';
	const notes = [
		report.unwatched.length > 0 && `Anything that commands did in ${shortList(report.unwatched)} is not covered.`,
		report.background && 'Anything that a background command did between turns is not covered.',
		report.recovered &&
			'The turn was cut short, so your own changes since then may be among these. Redo brings them back.',
	];
	return [
		isDone ? `${direction === 'undo' ? 'Undid' : 'Redid'} ${subject}.` : `This would ${direction} ${subject}.`,
		...section(isDone ? 'restored' : 'restore', report.restored),
		...section(isDone ? 'removed' : 'remove', report.removed),
		...section(
			isDone ? 'merged' : 'merge',
			report.merged.map(file => `${file} (later edits kept)`),
		),
		...(report.generated > 0
			? [`  ${isDone ? 'reset' : 'would reset'} ${count(report.generated, 'file')} in ignored folders`]
			: []),
		...section('not covered:', explained(report.notCovered)),
		...notes.filter(note => note !== false),
	];
}
