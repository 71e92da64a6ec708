import {parseArgs} from 'node:util';
import {runCommand, wholeNumber} from './command.ts';
import {DEFAULT_MODEL, prepareGguf} from './gguf.ts';
import {startServer} from './llamaServer.ts';
import {startOllama} from './ollamaServer.ts';

const DEFAULT_PORT = '8080';
const USAGE = `Usage: tsx bench/realModel/serve.ts [--model HF_NAME] [--port N] [--context N] [--threads N] [--ollama]

Serves a small instruct model with llama.cpp until interrupted.

  --model    Hugging Face model with safetensors weights (default ${DEFAULT_MODEL})
  --port     Loopback port, 0 for any free one (default ${DEFAULT_PORT})
  --context  Window in tokens (default: the model's own, or 8192 with --ollama)
  --threads  CPU threads (default: the server's choice)
  --ollama   Serve with Ollama, under a ChatML template that has tool calling

Programs and models are kept in $XDG_CACHE_HOME/inkling-bench (default ~/.cache/inkling-bench).`;

async function main(): Promise<void> {
	const {values} = parseArgs({
		options: {
			model: {type: 'string', default: DEFAULT_MODEL},
			port: {type: 'string', default: DEFAULT_PORT},
			context: {type: 'string', default: '0'},
			threads: {type: 'string', default: '0'},
			ollama: {type: 'boolean'},
			help: {type: 'boolean', short: 'h'},
		},
	});
	if (values.help) {
		console.log(USAGE);
		return;
	}
	const port = wholeNumber('--port', values.port, 65_535);
	const context = wholeNumber('--context', values.context, 2 ** 31 - 1);
	const threads = wholeNumber('--threads', values.threads, 1024);

	const start = values.ollama ? startOllama : startServer;
	const server = await start({gguf: await prepareGguf(values.model), port, context, threads});
	console.error('Ready; Ctrl+C stops the server. In another terminal, run:');
	console.log(`inkling --base-url ${server.baseUrl} -m ${server.model}`);
	const failure = await server.exited;
	if (failure) throw failure;
}

runCommand(main);
