import path from 'node:path';
import fs from 'fs-extra';
import {HOST} from '../realModel/loopback.ts';
import {inside, runConfined, withScratch} from './confine.ts';
import type {CommandRun, Contestant} from './contestants.ts';
import {type MeterOptions, startMeter, tokensOf} from './meter.ts';
import {changedFiles, readFiles, type Task} from './task.ts';

export type Rules = MeterOptions & {model: string; window: number; seconds: number; mounts: string[]};

function lastTestFailed({test}: Task, runs: CommandRun[]): boolean {
	if (!test) return false;
	const testRun = new RegExp(`\\b(pytest|unittest|(python3?|node) [^;&|]*\\b${path.parse(test.file).name})\\b`);
	return runs.findLast(({command}) => testRun.test(command))?.failed ?? false;
}

/** Runs one contestant on one task, confined, with a fresh project and a fresh home. `command` starts it. */
export function attempt(contestant: Contestant, command: string, task: Task, rules: Rules) {
	return withScratch(task.files, async scratch => {
		const baseUrl = `http://${HOST}:${inside.port}${new URL(rules.baseUrl).pathname.replace(/\/$/, '')}`;
		const {args, env, files = {}} = contestant.start({baseUrl, model: rules.model, window: rules.window, task});
		for (const [file, value] of Object.entries(files)) fs.outputJsonSync(path.join(scratch.home, file), value);

		const started = performance.now();
		const timeUp = AbortSignal.timeout(rules.seconds * 1000);
		const meter = await startMeter(scratch.socket, rules, timeUp);
		const signal = AbortSignal.any([timeUp, meter.spent]);
		const confinement = {scratch, signal, env, mounts: rules.mounts, metered: true};
		const {exitCode, stdout, stderr} = await runConfined(`exec ${command} "$@"`, args, confinement).finally(meter.stop);
		const seconds = (performance.now() - started) / 1000;
		const limit = meter.spent.aborted ? 'requests' : 'time';
		const stoppedBy = signal.aborted ? limit : undefined;

		const {exchanges} = meter;
		if (exchanges.length === 0 && exitCode !== 0 && !stoppedBy)
			throw new Error(`${command} failed before it asked the model. It said:\n${stderr}${stdout}`);
		const after = {...readFiles(scratch.project), ...contestant.place?.(task, stdout)};
		const commands = contestant.commandRuns?.(scratch.home) ?? [];
		return {
			task: task.name,
			fault: await task.judge(after, stdout),
			exitCode,
			/** It exited 0, though its own last run of the test had failed. */
			refuted: exitCode === 0 && lastTestFailed(task, commands),
			stoppedBy,
			seconds,
			requests: exchanges.length,
			sent: tokensOf(exchanges, 'prompt'),
			generated: tokensOf(exchanges, 'completion'),
			transcript: {prompt: task.prompt, stdout, stderr, commands, changed: changedFiles(task.files, after), exchanges},
		};
	});
}

export type Result = Awaited<ReturnType<typeof attempt>>;
