import {resolve} from 'node:path';
import {parseArgs} from 'node:util';
import {runCommand, wholeNumber} from './command.ts';
import {DEFAULT_MODEL, DEFAULT_QUANTISATION, prepareGguf} from './gguf.ts';
import {startServer} from './llamaServer.ts';
import {startOllama} from './ollamaServer.ts';

const DEFAULT_PORT = '8080';
const USAGE = `Usage: tsx bench/realModel/serve.ts [options] [-- LLAMA_SERVER_FLAGS]

Serves a small instruct model with llama.cpp until interrupted.

  --model HF_NAME      Hugging Face model with safetensors weights (default ${DEFAULT_MODEL})
  --quantisation TYPE  What to make of it, such as Q4_0 (default ${DEFAULT_QUANTISATION})
  --gguf FILE          Serve this file instead, as for a model that Ollama's importer cannot convert
  --port N             Loopback port, 0 for any free one (default ${DEFAULT_PORT})
  --context N          Window in tokens (default: the model's own, or 8192 with --ollama)
  --threads N          CPU threads (default: the server's choice)
  --no-thinking        Turn a reasoning model's thinking off, in its chat template
  --llama-server FILE  A build of your own. One made for this CPU is faster than conda-forge's
  --ollama             Serve with Ollama, under a ChatML template that has tool calling

Programs and models are kept in $XDG_CACHE_HOME/inkling-bench (default ~/.cache/inkling-bench).`;

async function main(): Promise<void> {
	const {values, positionals} = parseArgs({
		allowPositionals: true,
		options: {
			model: {type: 'string', default: DEFAULT_MODEL},
			quantisation: {type: 'string', default: DEFAULT_QUANTISATION},
			gguf: {type: 'string'},
			port: {type: 'string', default: DEFAULT_PORT},
			context: {type: 'string', default: '0'},
			threads: {type: 'string', default: '0'},
			'no-thinking': {type: 'boolean'},
			'llama-server': {type: 'string'},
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
	const program = values['llama-server'];
	const thinking = values['no-thinking'] ? ['--chat-template-kwargs', '{"enable_thinking":false}'] : [];
	const flags = [...thinking, ...positionals];
	if (values.ollama && (program || flags.length > 0))
		throw new Error('--no-thinking, --llama-server and its flags are for llama.cpp; leave out --ollama.');

	const gguf = values.gguf ? resolve(values.gguf) : await prepareGguf(values.model, values.quantisation);
	const start = values.ollama ? startOllama : startServer;
	const server = await start({gguf, port, context, threads, program, flags});
	console.error('Ready; Ctrl+C stops the server. In another terminal, run:');
	console.log(`inkling --base-url ${server.baseUrl} -m ${server.model}`);
	const failure = await server.exited;
	if (failure) throw failure;
}

runCommand(main);
