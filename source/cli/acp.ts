import {once} from 'node:events';
import {Readable} from 'node:stream';
import {connectEditor} from '../servers/acp/agent.ts';
import type {Flags} from './flags.ts';
import {claimStdout, isTerminal, printError} from './streams.ts';

/** Serves one editor, until it hangs up. */
export async function runAcp({settings, trust}: Flags): Promise<number> {
	if (isTerminal(0)) printError('Waiting for an editor to speak the Agent Client Protocol on stdin. Ctrl+C quits.');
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
