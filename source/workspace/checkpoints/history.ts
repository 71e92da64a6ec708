import type {Change} from './entry.ts';
import {type Line, readLines, type StepFile, stepsIn} from './journal.ts';

export type Step = StepFile & {lines: Line[]};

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
