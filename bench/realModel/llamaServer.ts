import {basename} from 'node:path';
import {checkPort, HOST, waitUntilHealthy} from './loopback.ts';
import {type Child, ensureProgram, launch} from './programs.ts';

export interface ServerOptions {
	gguf: string;
	/** Default: any free port. */
	port?: number;
	/** Window in tokens. Default: the one the model was trained with. */
	context?: number;
	/** Default: the server's own choice. On a busy machine one is faster than several, which wait for each other. */
	threads?: number;
	/** For llama.cpp: a llama-server of one's own. Default: the one on PATH, or else conda-forge's. */
	program?: string;
	/** For llama.cpp: more flags, which override ours. */
	flags?: string[];
}

export interface ModelServer extends Child {
	baseUrl: string;
	model: string;
}

/** Starts llama-server on loopback and resolves once the model is loaded. */
export async function startServer(options: ServerOptions): Promise<ModelServer> {
	const {gguf, port = 0, context = 0, threads, flags = []} = options;
	const program = options.program ?? (await ensureProgram('llama-server'));
	const freePort = await checkPort(port);
	const model = basename(gguf, '.gguf');
	const server = launch(program, [
		...['--model', gguf, '--alias', model, '--jinja'],
		...['--host', HOST, '--port', String(freePort)],
		// One slot, so that each request has the whole window.
		...['--ctx-size', String(context), '--parallel', '1'],
		...(threads ? ['--threads', String(threads)] : []),
		...flags,
	]);
	const origin = `http://${HOST}:${freePort}`;
	await waitUntilHealthy(server, `${origin}/health`);
	return {...server, baseUrl: `${origin}/v1`, model};
}
