import path from 'node:path';
import {isRecord} from '../../protocol/json.ts';

// Plain tests rather than a schema, since one line may hold a hundred thousand changes.

type Test = (value: unknown) => boolean;

const isText: Test = value => typeof value === 'string' && value !== '';
const isPath: Test = value => typeof value === 'string' && path.isAbsolute(value);
const isAmount: Test = value => typeof value === 'number' && Number.isInteger(value) && value >= 0;
const isListOf = (value: unknown, test: Test) => value === undefined || (Array.isArray(value) && value.every(test));

const isBlob: Test = blob =>
	isRecord(blob) && isText(blob.hash) && isText(blob.file) && isAmount(blob.size) && isAmount(blob.offset);

function isEntry(entry: unknown): boolean {
	if (!isRecord(entry)) return false;
	if (entry.kind === 'link') return isText(entry.target);
	if (entry.kind === 'none' || entry.kind === 'uncovered') return true;
	const hasAccess = isAmount(entry.mode) && isListOf(entry.owner, isAmount);
	return hasAccess && (entry.kind === 'folder' || (entry.kind === 'file' && isBlob(entry.blob)));
}

const isChange: Test = change =>
	isRecord(change) && isPath(change.path) && isEntry(change.before) && isEntry(change.after);

const isWatch: Test = watch =>
	isRecord(watch) &&
	(watch.tree === undefined || isBlob(watch.tree)) &&
	isListOf(watch.paths, pair => Array.isArray(pair) && isPath(pair[0]) && isEntry(pair[1]));

/** Whether a journal's line can be acted on. An entry that had lost its shape could make undo remove a file. */
export function isSoundLine(line: unknown): boolean {
	return (
		isRecord(line) &&
		(line.turn === undefined || (isRecord(line.turn) && typeof line.turn.label === 'string')) &&
		(line.watch === undefined || isWatch(line.watch)) &&
		isListOf(line.changes, isChange) &&
		[line.undo, line.redo, line.unwatched].every(list => isListOf(list, isText))
	);
}
