import type {Display} from '../base/messages.ts';
import {diffDisplay} from '../files/diff.ts';
import {encodingOf, linesOf, parseTextFile} from '../files/textFile.ts';
import {readBlob} from './blobs.ts';
import {type Change, type Entry, isNotable, labelFor, netChanges, textOf} from './entry.ts';
import {type JournalRecord, readLines, type StepFile, stepsIn} from './journal.ts';
import type {Store} from './store.ts';

export type Step = StepFile & {lines: JournalRecord[]};

/** Turns that were undone together, and the undo that did it: several, if attempts were interrupted. */
export type Undone = {turns: string[]; steps: Step[]};

/** `done` and `undone` are stacks, the latest last. */
export type History = {steps: Map<string, Step>; done: Step[]; undone: Undone[]};

export const changesIn = (steps: Step[]): Change[] =>
	steps.flatMap(step => step.lines.flatMap(line => line.changes ?? []));

export const isFor = (turns: string[]) => (undone: Undone) => undone.turns.join() === turns.join();

/** Replays the steps. An interrupted undo or redo leaves its turns on both stacks, so either command can follow. */
export function readHistory(store: string): History {
	const history: History = {steps: new Map(), done: [], undone: []};
	for (const file of stepsIn(store)) {
		const step = {...file, lines: readLines(file)};
		history.steps.set(step.name, step);
		const {turn, undo, redo} = step.lines[0] ?? {};
		if (turn && step.lines.some(line => line.changes)) history.done.push(step);
		const turns = undo ?? redo;
		if (!turns) continue;
		const isFinished = step.lines.at(-1)?.finished;
		const earlier = history.undone.find(isFor(turns));
		if (redo || isFinished) history.done = history.done.filter(({name}) => !turns.includes(name));
		if (undo || isFinished) history.undone = history.undone.filter(undone => undone !== earlier);
		if (undo) history.undone.push({turns, steps: [...(earlier?.steps ?? []), step]});
		else history.done.push(...turns.flatMap(name => history.steps.get(name) ?? []));
	}
	return history;
}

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
