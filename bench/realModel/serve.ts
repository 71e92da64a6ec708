import {constants} from 'node:os';
import {parseArgs} from 'node:util';
import {DEFAULT_MODEL, prepareGguf} from './gguf.ts';
import {startServer} from './llamaServer.ts';

const DEFAULT_PORT = '8080';
const USAGE = `Usage: tsx bench/realModel/serve.ts [--model HF_NAME] [--port N] [--context N]

Serves a small instruct model with llama.cpp until interrupted.

  --model    Hugging Face model with safetensors weights (default ${DEFAULT_MODEL})
  --port     Loopback port, 0 for any free one (default ${DEFAULT_PORT})
  --context  Window in tokens (default: the model's own)

Programs and models are kept in $XDG_CACHE_HOME/inkling-bench (default ~/.cache/inkling-bench).`;

function wholeNumber(flag: string, text: string, max: number): number {
	if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
	throw new Error(`${flag} takes a whole number up to ${max}, got "${text}".`);
}

async function main(): Promise<void> {
	const {values} = parseArgs({
		options: {
			model: {type: 'string', default: DEFAULT_MODEL},
			port: {type: 'string', default: DEFAULT_PORT},
			context: {type: 'string', default: '0'},
			help: {type: 'boolean', short: 'h'},
		},
	});
	if (values.help) {
		console.log(USAGE);
		return;
	}
	const port = wholeNumber('--port', values.port, 65_535);
	const context = wholeNumber('--context', values.context, 2 ** 31 - 1);

	const server = await startServer({gguf: await prepareGguf(values.model), port, context});
	console.error('Ready; Ctrl+C stops the server. In another terminal, run:');
	console.log(`inkling --base-url ${server.baseUrl} -m ${server.model}`);
	const failure = await server.exited;
	if (failure) throw failure;
}

// Dying of a signal would skip the exit handlers that end child programs.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
	process.once(signal, () => process.exit(128 + constants.signals[signal]));
}

main().catch((error: Error) => {
	console.error(error.cause instanceof Error ? `${error.message}: ${error.cause.message}` : error.message);
	process.exitCode = 1;
});
