import path from 'node:path';
import {whyUnwritten} from '../base/errors.ts';
import {type Change, involvesFile, isFolder, labelFor, type RawPath} from './entry.ts';
import {changesIn, type History, isFor, readHistory, type Step} from './history.ts';
import {isRunning, stepsIn} from './journal.ts';
import {type Plan, planReversal} from './plan.ts';
import {recover} from './recovery.ts';
import type {Direction, UndoOptions, UndoReport} from './report.ts';
import {restore} from './restore.ts';
import type {Store} from './store.ts';

export type Request = UndoOptions & {direction: Direction; turnIds?: string[]};

/** The steps to take back, and the turns that they stand for. */
type Choice = {turns: string[]; steps: Step[]};

/** An instance's own work comes first, so that undo in one chat does not take back another's turn. */
function choose({done, undone}: History, own: Set<string>, {direction, turnIds}: Request): Choice | undefined {
	const isOwn = (step: Step) => own.has(step.name);
	if (direction === 'redo') return undone.findLast(({steps}) => steps.some(isOwn)) ?? undone.at(-1);
	const latest = done.findLast(isOwn) ?? done.at(-1);
	const isChosen = (step: Step) => {
		if (turnIds) return turnIds.includes(step.lines[0]?.turn?.id ?? '');
		// An interrupted rewind is finished whole.
		const together = undone.find(({turns}) => turns.includes(latest?.name ?? ''));
		return step === latest || !!together?.turns.includes(step.name);
	};
	const steps = done.filter(isChosen);
	return steps.length > 0 ? {turns: steps.map(step => step.name), steps} : undefined;
}

function assertQuiet({steps}: History, own: string, choice: Choice | undefined): void {
	for (const step of steps.values()) {
		if (step.name === own || !isRunning(step)) continue;
		if (!step.lines[0]?.turn || step.lines.at(-1)?.watch || choice?.steps.includes(step))
			throw new Error('Inkling is still changing files in this project. Try again when that turn has ended.');
	}
}

function reportOn(project: string, request: Request, turns: Step[], changes: Change[], plan?: Plan): UndoReport {
	const lines = turns.flatMap(step => step.lines);
	const planned = plan && plan.conflicts.size === 0 ? plan.changes : [];
	const folders = new Set(
		changes.flatMap(({path, before, after}) => (isFolder(before) || isFolder(after) ? path : [])),
	);
	const label = (file: RawPath, asFolder = folders.has(file)) => labelFor(project, file) + (asFolder ? '/' : '');
	const parents = new Set(planned.map(change => path.dirname(change.path)));
	const labels = (matches: (change: Change) => boolean) =>
		planned
			// A folder goes without saying when its files are listed.
			.filter(change => matches(change) && !(parents.has(change.path) && [change.before, change.after].some(isNone)))
			.filter(change => !change.generated)
			.map(({path, before, after}) => label(path, isFolder(isNone(after) ? before : after)));
	const findings = (found: Map<RawPath, string> = new Map()) =>
		[...found].map(([file, reason]) => ({file: label(file), reason}));
	const isMerged = (change: Change) => !isNone(change.after) && !!plan?.merged.has(change.path);
	const isUndo = request.direction === 'undo';
	const unwatched = new Set(isUndo ? lines.flatMap(line => line.unwatched ?? []) : []);
	return {
		direction: request.direction,
		outcome: !plan ? 'nothing' : plan.conflicts.size > 0 ? 'conflict' : request.dryRun ? 'preview' : 'done',
		turns: lines.flatMap(line => line.turn ?? []),
		restored: labels(change => !isNone(change.after) && !isMerged(change)),
		removed: labels(change => isNone(change.after)),
		merged: labels(isMerged),
		generated: planned.filter(change => change.generated && involvesFile(change)).length,
		conflicts: findings(plan?.conflicts),
		notCovered: findings(plan?.notCovered),
		unwatched: [...unwatched].filter(file => !plan?.notCovered.has(file)).map(file => label(file, true)),
		recovered: isUndo && lines.some(line => line.recovered),
		background: isUndo && lines.some(line => line.background),
	};
}

const isNone = (entry: Change['after']) => entry.kind === 'none';

/** Undo and redo are one operation: take back some steps, as a new step that is saved before any file is written. */
export async function reverse(store: Store, request: Request): Promise<UndoReport> {
	const {project} = store.options;
	const {direction, force} = request;
	if (stepsIn(store.folder).length === 0) return reportOn(project, request, [], []);
	await recover(store);
	// The empty journal tells another instance, which looks after making its own, to keep off.
	const {journal, generation} = store.begin('reversal');
	const {blobs} = generation;
	let hasBegun = false;
	try {
		const history = readHistory(store.folder);
		const choice = choose(history, store.own, request);
		assertQuiet(history, journal.step.name, choice);
		if (!choice) return reportOn(project, request, [], []);
		const changes = changesIn(choice.steps);
		const attempts = direction === 'undo' ? history.undone.find(isFor(choice.turns))?.steps : undefined;
		const plan = planReversal(changes, {project, blobs, force, attempted: changesIn(attempts ?? [])});
		const turns = choice.turns.flatMap(name => history.steps.get(name) ?? []);
		const report = reportOn(project, request, turns, changes, plan);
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
