import {once} from 'node:events';
import {Readable} from 'node:stream';
import {connectEditor} from '../servers/acp/agent.ts';
import type {Flags} from './flags.ts';
import {isTerminal, printError} from './streams.ts';

/** Keeps stdout for the stream that it returns. Whatever else prints there, a project's tool say, goes to stderr. */
function claimStdout(): WritableStream<Uint8Array> {
	const write = process.stdout.write.bind(process.stdout);
	process.stdout.write = process.stderr.write.bind(process.stderr);
	return new WritableStream({write: bytes => new Promise(resolve => write(bytes, () => resolve()))});
}

/** Serves one editor, until it hangs up. */
export async function runAcp({settings, trust}: Flags): Promise<number> {
	if (isTerminal(0)) printError('Waiting for an editor to speak the Agent Client Protocol on stdin. Ctrl+C quits.');
	const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
	const editor = connectEditor(input, claimStdout(), {...settings, trust});
	try {
		return await Promise.race([editor.gone.then(() => 0), once(process, 'SIGINT').then(() => 130)]);
	} finally {
		await editor.close();
	}
}
