import {execFileSync, spawn} from 'node:child_process';
import xterm from '@xterm/headless';
import {expect, onTestFinished} from 'vitest';
import {cliPath} from './cli.ts';
import {needs} from './scratch.ts';

const quote = word => `'${word.replaceAll("'", `'\\''`)}'`;

/** Runs the built CLI on a real pseudo-terminal, drawn by an emulator. `context` is the test's. */
export function openTerminal(
	context,
	{project, root, env, read},
	{args = [], columns = 80, rows = 24, env: extra} = {},
) {
	if (process.platform !== 'linux') context.skip("needs util-linux's script");
	needs(context, 'script');
	const emulator = new xterm.Terminal({cols: columns, rows, scrollback: 100_000, allowProposedApi: true});
	const inkling = [process.execPath, cliPath, ...args].map(quote).join(' ');
	const command = `stty cols ${columns} rows ${rows}; tty >${root}/tty; sh -c 'echo $$ >${root}/pid; exec "$@"' sh ${inkling}; code=$?; stty -a >${root}/modes; exit $code`;
	const child = spawn('script', ['-qefc', command, '/dev/null'], {
		cwd: project,
		env: {...env, TERM: 'xterm-256color', ...extra},
	});
	const exited = new Promise(resolve => child.on('close', resolve));
	const signal = name => process.kill(Number(read(`${root}/pid`)), name);
	onTestFinished(async () => {
		try {
			signal('SIGTERM');
		} catch {
			child.kill('SIGKILL');
		}
		await exited;
	});
	let written = '';
	child.stdin.on('error', () => {});
	child.stdout.setEncoding('utf8').on('data', data => {
		written += data;
		emulator.write(data);
	});

	/** Scrollback and screen as a user would copy them: rows that the terminal wrapped are joined. */
	const text = () => {
		const {active} = emulator.buffer;
		const lines = Array.from({length: active.length}, (_, row) => active.getLine(row));
		const joined = lines.map((line, row) =>
			lines[row + 1]?.isWrapped ? line.translateToString() : `${line.translateToString().trimEnd()}\n`,
		);
		return joined.join('').trimEnd();
	};
	const sees = expected => expect.poll(text)[typeof expected === 'string' ? 'toContain' : 'toMatch'](expected);
	const type = keys => void child.stdin.write(keys);
	return {
		emulator,
		text,
		sees,
		type,
		written: () => written,
		ready: () => sees('›'),
		async say(prompt) {
			await sees('›');
			type(prompt);
			await sees(prompt);
			type('\r');
		},
		resize(newColumns, newRows) {
			emulator.resize(newColumns, newRows);
			execFileSync('stty', ['-F', read(`${root}/tty`).trim(), 'cols', String(newColumns), 'rows', String(newRows)]);
		},
		signal,
		exited,
		/** After the exit: whether the shell got its terminal back as it was. */
		isRestored: () =>
			/ icanon /.test(read(`${root}/modes`)) &&
			written.lastIndexOf('\x1b[?25h') >= written.lastIndexOf('\x1b[?25l') &&
			written.lastIndexOf('\x1b[?2004l') >= written.lastIndexOf('\x1b[?2004h'),
	};
}
