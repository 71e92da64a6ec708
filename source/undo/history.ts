import path from 'node:path';
import {whyUnwritten} from '../base/errors.ts';
import type {Display} from '../base/messages.ts';
import {diffDisplay} from '../files/diff.ts';
import {encodingOf, linesOf, parseTextFile} from '../files/textFile.ts';
import {readBlob} from './blobs.ts';
import {
	type Change,
	type Entry,
	fromRawPath,
	involvesFile,
	isFolder,
	isNotable,
	netChanges,
	type RawPath,
	rawPathLabel,
} from './entry.ts';
import {isRunning, type JournalRecord, readRecords, type StepFile, stepsIn} from './journal.ts';
import {type Plan, planReversal} from './plan.ts';
import {recover} from './recorder.ts';
import type {Direction, UndoOptions, UndoReport} from './report.ts';
import {restore} from './restore.ts';
import type {Store} from './store.ts';

type Step = StepFile & {records: JournalRecord[]};

/** Turns that were undone together, and the undo that did it: several, if attempts were interrupted. */
type Undone = {turns: string[]; steps: Step[]};

/** `done` and `undone` are stacks, the latest last. */
type History = {steps: Map<string, Step>; done: Step[]; undone: Undone[]};

const changesIn = (steps: Step[]): Change[] =>
	steps.flatMap(step => step.records.flatMap(record => record.changes ?? []));

const turnIdOf = (step: Step) => step.records[0]?.turn?.id ?? '';

const isFor = (turns: string[]) => (undone: Undone) => undone.turns.join() === turns.join();

/** Replays the steps. An interrupted undo or redo leaves its turns on both stacks, so either command can follow. */
function readHistory(store: string): History {
	const history: History = {steps: new Map(), done: [], undone: []};
	for (const file of stepsIn(store)) {
		const step = {...file, records: readRecords(file)};
		history.steps.set(step.name, step);
		const {turn, undo, redo} = step.records[0] ?? {};
		if (turn && step.records.some(record => record.changes)) history.done.push(step);
		const turns = undo ?? redo;
		if (!turns) continue;
		const isFinished = step.records.at(-1)?.finished;
		const earlier = history.undone.find(isFor(turns));
		if (redo || isFinished) history.done = history.done.filter(({name}) => !turns.includes(name));
		if (undo || isFinished) history.undone = history.undone.filter(undone => undone !== earlier);
		if (undo) history.undone.push({turns, steps: [...(earlier?.steps ?? []), step]});
		else history.done.push(...turns.flatMap(name => history.steps.get(name) ?? []));
	}
	return history;
}

export type ReversalRequest = UndoOptions & {direction: Direction; turnIds?: string[]};

/** The steps to take back, and the turns that they stand for. */
type Choice = {turns: string[]; steps: Step[]};

/** An instance's own work comes first, so that undo in one chat does not take back another's turn. */
function choose({done, undone}: History, own: Set<string>, {direction, turnIds}: ReversalRequest): Choice | undefined {
	const isOwn = (step: Step) => own.has(step.name);
	if (direction === 'redo') return undone.findLast(({steps}) => steps.some(isOwn)) ?? undone.at(-1);
	const latest = done.findLast(isOwn) ?? done.at(-1);
	const isChosen = (step: Step) => {
		if (turnIds) return turnIds.includes(turnIdOf(step));
		// An interrupted rewind is finished whole.
		const together = undone.find(({turns}) => turns.includes(latest?.name ?? ''));
		return step === latest || !!together?.turns.includes(step.name);
	};
	const steps = done.filter(isChosen);
	return steps.length > 0 ? {turns: steps.map(step => step.name), steps} : undefined;
}

function assertNoneRunning({steps}: History, own: string, choice: Choice | undefined): void {
	for (const step of steps.values()) {
		if (step.name === own || !isRunning(step)) continue;
		if (!step.records[0]?.turn || step.records.at(-1)?.watch || choice?.steps.includes(step))
			throw new Error('Inkling is still changing files in this project. Try again when that turn has ended.');
	}
}

const isAbsent = (entry: Entry) => entry.kind === 'none';

function buildReport(
	project: string,
	request: ReversalRequest,
	turns: Step[],
	changes: Change[],
	plan?: Plan,
): UndoReport {
	const records = turns.flatMap(step => step.records);
	const planned = plan && plan.conflicts.size === 0 ? plan.changes : [];
	const folders = new Set(
		changes.flatMap(({path, before, after}) => (isFolder(before) || isFolder(after) ? path : [])),
	);
	const label = (file: RawPath, asFolder = folders.has(file)) => rawPathLabel(project, file) + (asFolder ? '/' : '');
	const parents = new Set(planned.map(change => path.dirname(change.path)));
	const labels = (matches: (change: Change) => boolean) =>
		planned
			// A folder goes without saying when its files are listed.
			.filter(change => matches(change) && !(parents.has(change.path) && [change.before, change.after].some(isAbsent)))
			.filter(change => !change.generated)
			.map(({path, before, after}) => label(path, isFolder(isAbsent(after) ? before : after)));
	const withReasons = (found: Map<RawPath, string> = new Map()) =>
		[...found].map(([file, reason]) => ({file: label(file), reason}));
	const isMerged = (change: Change) => !isAbsent(change.after) && !!plan?.merged.has(change.path);
	const isUndo = request.direction === 'undo';
	const unwatched = new Set(isUndo ? records.flatMap(record => record.unwatched ?? []) : []);
	return {
		direction: request.direction,
		outcome: !plan ? 'nothing' : plan.conflicts.size > 0 ? 'conflict' : request.dryRun ? 'preview' : 'done',
		turns: records.flatMap(record => record.turn ?? []),
		restored: labels(change => !isAbsent(change.after) && !isMerged(change)),
		removed: labels(change => isAbsent(change.after)),
		merged: labels(isMerged),
		generated: planned.filter(change => change.generated && involvesFile(change)).length,
		conflicts: withReasons(plan?.conflicts),
		notCovered: withReasons(plan?.notCovered),
		unwatched: [...unwatched].filter(file => !plan?.notCovered.has(file)).map(file => label(file, true)),
		recovered: isUndo && records.some(record => record.recovered),
		background: isUndo && records.some(record => record.background),
	};
}

/** Undo and redo are one operation: take back some steps, as a new step that is saved before any file is written. */
export async function reverse(store: Store, request: ReversalRequest): Promise<UndoReport> {
	const {project} = store.options;
	const {direction, force} = request;
	if (stepsIn(store.folder).length === 0) return buildReport(project, request, [], []);
	await recover(store);
	// The empty journal tells another instance, which looks after making its own, to keep off.
	const {journal, generation} = store.begin('reversal');
	const {blobs} = generation;
	let hasBegun = false;
	try {
		const history = readHistory(store.folder);
		const choice = choose(history, store.own, request);
		assertNoneRunning(history, journal.step.name, choice);
		if (!choice) return buildReport(project, request, [], []);
		const changes = changesIn(choice.steps);
		const attempts = direction === 'undo' ? history.undone.find(isFor(choice.turns))?.steps : undefined;
		const plan = planReversal(changes, {project, blobs, force, attempted: changesIn(attempts ?? [])});
		const turns = choice.turns.flatMap(name => history.steps.get(name) ?? []);
		const report = buildReport(project, request, turns, changes, plan);
		if (report.outcome !== 'done') return report;
		blobs.sync();
		journal.write({[direction]: choice.turns, changes: plan.changes});
		journal.sync();
		hasBegun = true;
		restore(plan.changes, blobs, journal.step.name);
		journal.write({finished: true});
		return report;
	} catch (error) {
		if (!hasBegun) throw error;
		const opposite = direction === 'undo' ? 'redo' : 'undo';
		throw new Error(
			`The ${direction} stopped part-way: ${whyUnwritten(error)}\nRun ${direction} again to finish, or ${opposite} to go back.`,
		);
	} finally {
		journal.close(hasBegun ? 'keep' : 'discard');
	}
}

const shownSizeLimit = 4 * 2 ** 20;

function displayChange(store: Store, {path, before, after}: Change): Display {
	const label = rawPathLabel(store.options.project, path);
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
	if (after.kind === 'link') event = `now a link to ${fromRawPath(after.target)}`;
	if (before.kind === 'file' && after.kind === 'file' && before.mode !== after.mode)
		event += `, mode ${before.mode.toString(8)} to ${after.mode.toString(8)}`;
	return {kind: 'summary', text: `${label}: ${event}`};
}

export function netDiffs(store: Store, turnIds?: string[]): Display[] {
	const steps = readHistory(store.folder).done.filter(step =>
		turnIds ? turnIds.includes(turnIdOf(step)) : store.own.has(step.name),
	);
	return netChanges(changesIn(steps))
		.filter(isNotable)
		.sort((a, b) => (a.path < b.path ? -1 : 1))
		.map(change => displayChange(store, change));
}
