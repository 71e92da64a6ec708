import {once} from 'node:events';
import {Readable} from 'node:stream';
import type {Assistant} from '../assistant/assistant.ts';
import {diagnose} from '../assistant/doctor.ts';
import {narrator} from '../base/describe.ts';
import {printable} from '../base/text.ts';
import {accessToken, tokenVariable} from '../servers/http/request.ts';
import {listen} from '../servers/http/server.ts';
import {type Direction, reportLines, type UndoOptions} from '../undo/report.ts';
import type {Flags} from './flags.ts';
import {claimStdout, isTerminal, print, printError} from './streams.ts';

/** Gives the exit code, which is 1 after a conflict or when there was nothing to do. */
async function runUndo(direction: Direction, {workspace}: Assistant, options?: UndoOptions): Promise<number> {
	const report = await workspace.checkpoints[direction](options);
	const text = reportLines(report).join('\n');
	if (report.outcome === 'conflict' || report.outcome === 'nothing') {
		printError(
			report.outcome === 'conflict' ? `${text}\nPass --force to overwrite them; that can be taken back too.` : text,
		);
		return 1;
	}
	print(`${printable(text)}\n`);
	return 0;
}

/** Prints each check, and returns the exit code: 1 if any failed. */
async function runDoctor(assistant: Assistant): Promise<number> {
	assistant.events.subscribe(event => {
		if (event.type === 'notice' && event.level === 'warning') printError(event.text);
	});
	let exitCode = 0;
	for await (const {name, ok, detail, remedy} of diagnose(assistant, new AbortController().signal)) {
		print(printable(`${ok ? '✓' : '✗'} ${name}: ${detail}\n${remedy ? `  → ${remedy}\n` : ''}`));
		if (!ok) exitCode = 1;
	}
	return exitCode;
}

const defaultPort = 16395;

/** Serves until it is interrupted. */
async function runServe(assistant: Assistant, port = defaultPort): Promise<number> {
	const interrupted = once(process, 'SIGINT');
	const {token, isGenerated} = accessToken(assistant.settings.env);
	assistant.events.subscribe(narrator(printError));
	const server = await listen(assistant, {port, token});
	print(`Listening on ${server.url}\nToken: ${isGenerated ? token : `the one in ${tokenVariable}`}\n`);
	await interrupted;
	await server.close();
	return 130;
}

/** Serves one editor, until it hangs up. */
async function runAcp({settings, trust}: Flags): Promise<number> {
	if (isTerminal(0)) printError('Waiting for an editor to speak the Agent Client Protocol on stdin. Ctrl+C quits.');
	const {connectEditor} = await import('../servers/acp/agent.ts');
	const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
	const write = claimStdout();
	const output = new WritableStream<Uint8Array>({
		write: bytes => new Promise(resolve => write(bytes, () => resolve())),
	});
	const editor = connectEditor(input, output, {...settings, trust});
	try {
		return await Promise.race([editor.gone.then(() => 0), once(process, 'SIGINT').then(() => 130)]);
	} finally {
		await editor.close();
	}
}

/** Resolves to the exit code. */
type Subcommand = (assistant: Assistant, flags: Flags) => Promise<number>;

export const subcommands = new Map<string, Subcommand>([
	['undo', (assistant, {force}) => runUndo('undo', assistant, {force})],
	['redo', (assistant, {force}) => runUndo('redo', assistant, {force})],
	['doctor', assistant => runDoctor(assistant)],
	['acp', (_assistant, flags) => runAcp(flags)],
	['serve', (assistant, {port}) => runServe(assistant, port)],
]);
