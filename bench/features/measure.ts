import {readdirSync, readFileSync} from 'node:fs';
import {unlessMissing} from '../../source/base/errors.ts';

/** Milliseconds, unless the row names another unit. */
export type Sample = {value: number; cpu?: number};

const tickMs = 10;

/** The CPU time of the children that a process has waited for. */
function childrenCpu(pid: number): number {
	const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
	return (Number(fields[13]) + Number(fields[14])) * tickMs;
}

/** Of every thread, so that compiling and garbage collection count, and of finished children. */
export function cpuOf(pid: number): number {
	const nanoseconds = readdirSync(`/proc/${pid}/task`).map(thread =>
		Number.parseInt(unlessMissing(() => readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8')) ?? '0', 10),
	);
	return nanoseconds.reduce((sum, each) => sum + each) / 1e6 + childrenCpu(pid);
}

export function megabytesOf(pid: number, field: 'VmHWM' | 'VmRSS'): number {
	return Number.parseInt(readFileSync(`/proc/${pid}/status`, 'utf8').split(`${field}:`)[1] ?? '', 10) / 1024;
}

/** Starts timing a running process or, with no `pid`, one that is about to be run to its end. */
export function stopwatch(pid?: number): () => Required<Sample> {
	const cpu = () => (pid ? cpuOf(pid) : childrenCpu(process.pid));
	const [used, started] = [cpu(), performance.now()];
	return () => ({value: performance.now() - started, cpu: cpu() - used});
}

export function percentile(samples: Sample[], share: number): Sample {
	const pick = (values: number[]) => values.sort((one, other) => one - other)[Math.floor(values.length * share)];
	return {
		value: pick(samples.map(({value}) => value)) ?? Number.NaN,
		cpu: pick(samples.flatMap(({cpu}) => cpu ?? [])),
	};
}

export const median = (samples: Sample[]) => percentile(samples, 0.5);

export function excess(samples: Sample[], baseline: Sample[]): Sample {
	const [more, less] = [median(samples), median(baseline)];
	return {value: more.value - less.value, cpu: (more.cpu ?? 0) - (less.cpu ?? 0)};
}

export async function medianOf(runs: number, run: () => Promise<Sample>): Promise<Sample> {
	const samples: Sample[] = [];
	while (samples.length < runs) samples.push(await run());
	return median(samples);
}
