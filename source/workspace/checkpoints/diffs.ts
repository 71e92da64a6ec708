import type {Display} from '../../protocol/messages.ts';
import {diffDisplay} from '../diff.ts';
import {encodingOf} from '../encoding.ts';
import {linesOf} from '../rewrite.ts';
import {parseTextFile} from '../textFile.ts';
import {readBlob} from './blobs.ts';
import {type Change, type Entry, isNotable, netChanges} from './entry.ts';
import {changesIn, readHistory} from './history.ts';
import {labelFor, textOf} from './paths.ts';
import type {Store} from './store.ts';

const shownSizeLimit = 4 * 2 ** 20;

function displayOf(store: Store, {path, before, after}: Change): Display {
	const label = labelFor(store.options.project, path);
	const linesIn = (entry: Entry) => {
		if (entry.kind === 'none') return [];
		if (entry.kind !== 'file' || entry.blob.size > shownSizeLimit) return undefined;
		const bytes = readBlob(store.folder, entry.blob);
		if (!bytes) throw new Error(`The saved copy of ${label} is missing or damaged.`);
		return encodingOf(bytes) && linesOf(parseTextFile(bytes, label));
	};
	const [oldLines, newLines] = [linesIn(before), linesIn(after)];
	const diff = oldLines && newLines && diffDisplay(label, oldLines, newLines);
	if (diff && diff.hunks.length > 0) return diff;
	let event = before.kind === 'none' ? 'created' : after.kind === 'none' ? 'deleted' : 'changed';
	if (after.kind === 'link') event = `now a link to ${textOf(after.target)}`;
	if (before.kind === 'file' && after.kind === 'file' && before.mode !== after.mode)
		event += `, mode ${before.mode.toString(8)} to ${after.mode.toString(8)}`;
	return {kind: 'summary', text: `${label}: ${event}`};
}

export function diffsOf(store: Store, turnIds?: string[]): Display[] {
	const steps = readHistory(store.folder).done.filter(({name, lines}) =>
		turnIds ? turnIds.includes(lines[0]?.turn?.id ?? '') : store.own.has(name),
	);
	return netChanges(changesIn(steps))
		.filter(isNotable)
		.sort((a, b) => (a.path < b.path ? -1 : 1))
		.map(change => displayOf(store, change));
}
