import path from 'node:path';
import {isDeepStrictEqual} from 'node:util';
import fs from 'fs-extra';
import type {Result} from './attempt.ts';
import type {Task} from './task.ts';

const baseline = 'bare';

const resultFile = (out: string, label: string, task: Task) => path.join(out, label, `${task.name}.json`);

/** Results under other limits, or of another model, must not end up in one table. */
export function claimFolder(out: string, conditions: object): void {
	const file = path.join(out, 'conditions.json');
	if (!fs.existsSync(file)) saveJson(file, conditions);
	const saved = fs.readJsonSync(file);
	if (!isDeepStrictEqual(saved, conditions))
		throw new Error(`${out} holds results for ${JSON.stringify(saved)}; use those, or another --out.`);
}

/** The late rename keeps an interrupted run, or one beside it, from seeing half a file. */
function saveJson(file: string, value: object): void {
	const partial = `${file}.${process.pid}.partial`;
	fs.outputJsonSync(partial, value, {spaces: '\t'});
	fs.renameSync(partial, file);
}

export const hasResult = (out: string, label: string, task: Task) => fs.existsSync(resultFile(out, label, task));

export const saveResult = (out: string, label: string, task: Task, result: Result) =>
	saveJson(resultFile(out, label, task), result);

/** Every contestant's saved results for these tasks. */
export function loadResults(out: string, tasks: Task[]): Record<string, Result[]> {
	const entries = fs.readdirSync(out).map(label => {
		const finished = tasks.filter(task => hasResult(out, label, task));
		return [label, finished.map((task): Result => fs.readJsonSync(resultFile(out, label, task)))] as const;
	});
	return Object.fromEntries(entries.filter(([, results]) => results.length > 0));
}

/** Wilson's 95% interval for a proportion. */
function wilsonInterval(successes: number, trials: number): [low: number, high: number] {
	const z = 1.96;
	const centre = successes + z ** 2 / 2;
	const spread = z * Math.sqrt((successes * (trials - successes)) / trials + z ** 2 / 4);
	return [Math.max(0, centre - spread) / (trials + z ** 2), (centre + spread) / (trials + z ** 2)];
}

const sum = (results: Result[], value: (result: Result) => number | boolean) =>
	results.reduce((total, result) => total + Number(value(result)), 0);

const tokens = (results: Result[]) => sum(results, ({sent, generated}) => sent + generated);

/** Compares only on the tasks that both have finished. */
function comparison(results: Result[], others: Result[]) {
	const pairedWith = (list: Result[]) => (result: Result) => list.some(({task}) => task === result.task);
	const [ours, theirs] = [results.filter(pairedWith(others)), others.filter(pairedWith(results))];
	if (ours.length === 0 || results === others) return {};
	const solvedOnlyIn = (list: Result[], rest: Result[]) =>
		sum(list, result => !result.fault && pairedWith(rest.filter(({fault}) => fault))(result));
	return {
		[`against ${baseline}`]: `+${solvedOnlyIn(ours, theirs)} -${solvedOnlyIn(theirs, ours)} of ${ours.length}`,
		'token ratio': (tokens(ours) / tokens(theirs)).toFixed(2),
	};
}

/** A row for each contestant. */
export function tabulate(all: Record<string, Result[]>) {
	const rows = Object.entries(all).map(([label, results]) => {
		const solved = sum(results, ({fault}) => !fault);
		const [low, high] = wilsonInterval(solved, results.length).map(share => Math.round(share * 100));
		const row = {
			solved: `${solved}/${results.length}`,
			'95% interval': `${low}-${high}%`,
			...comparison(results, all[baseline] ?? []),
			'exit 0, unsolved': sum(results, ({exitCode, fault}) => exitCode === 0 && fault !== undefined),
			refuted: sum(results, ({refuted}) => refuted),
			'out of requests': sum(results, ({stoppedBy}) => stoppedBy === 'requests'),
			'out of time': sum(results, ({stoppedBy}) => stoppedBy === 'time'),
			requests: sum(results, ({requests}) => requests),
			sent: sum(results, ({sent}) => sent),
			generated: sum(results, ({generated}) => generated),
			seconds: Math.round(sum(results, ({seconds}) => seconds)),
		};
		return [label, row] as const;
	});
	return Object.fromEntries(rows);
}
