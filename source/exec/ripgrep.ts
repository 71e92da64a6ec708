import {runProcess} from './process.ts';

const timeoutSeconds = 30;
const maxErrorLength = 2000;
const common = ['--no-config', '--hidden', '--no-require-git', '--glob', '!.git'];

export type RipgrepOptions = {
	cwd: string;
	signal?: AbortSignal;
	/** What ends a record: a line break, unless `--files --null` makes it a NUL. */
	separator?: string;
	/** Returns false to stop the search. */
	onRecord(record: string): boolean;
};

/** Runs ripgrep over what the ignore files leave. Resolves to whether it saw everything. */
export async function ripgrep(
	args: string[],
	{cwd, signal, separator = '\n', onRecord}: RipgrepOptions,
): Promise<boolean> {
	const {rgPath} = await import('@vscode/ripgrep');
	const enough = new AbortController();
	let [partial, complaint, records] = ['', '', 0];
	const {exitCode} = await runProcess(
		{file: rgPath, args: [...common, '--no-messages', ...args]},
		{
			cwd,
			env: {HOME: process.env.HOME, XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME},
			signal: signal ? AbortSignal.any([signal, enough.signal]) : enough.signal,
			timeoutSeconds,
			onOutput(text, stream) {
				if (stream === 'stderr' && complaint.length < maxErrorLength) complaint += text;
				if (stream === 'stderr' || enough.signal.aborted) return;
				const whole = (partial + text).split(separator);
				partial = whole.pop() ?? '';
				records += whole.length;
				if (!whole.every(onRecord)) enough.abort();
			},
		},
	);
	signal?.throwIfAborted();
	if (exitCode === 2 && records === 0 && complaint && !complaint.includes('No files were searched'))
		throw new Error(complaint.replace(/^rg: /, '').trim());
	return exitCode !== null && !enough.signal.aborted;
}
