import {rmSync} from 'node:fs';
import {mkdir, mkdtemp, writeFile} from 'node:fs/promises';
import {tmpdir} from 'node:os';
import {basename, join} from 'node:path';
import type {ModelServer, ServerOptions} from './llamaServer.ts';
import {checkPort, HOST, waitUntilHealthy} from './loopback.ts';
import {ensureProgram, launch, run} from './programs.ts';

/** ChatML with tools, in the form that SmolLM2 was tuned to call them in. Results have no tags, which it would copy. */
const TOOL_TEMPLATE = `<|im_start|>system
{{ .System }}
{{- if .Tools }}

You have access to the following tools:
<tools>[{{ range $i, $tool := .Tools }}{{ if $i }}, {{ end }}{{ $tool }}{{ end }}]</tools>

To call tools, reply in this format:
<tool_call>[{"name": "func_name", "arguments": {"argument1": "value1", "argument2": "value2"}}]</tool_call>
{{- end }}<|im_end|>
{{ range .Messages }}
{{- if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
The tool returned:
{{ .Content }}<|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}
{{- if .ToolCalls }}<tool_call>[{{ range $i, $call := .ToolCalls }}{{ if $i }}, {{ end }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}]</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
`;

/** Starts an Ollama that holds one model. A private home and port keep the user's own Ollama out of this. */
export async function launchOllama(home: string, model: string, modelfileText: string, port = 0) {
	const ollama = await ensureProgram('ollama');
	const store = join(home, 'models');
	const modelfile = join(home, 'Modelfile');
	await mkdir(home, {recursive: true});
	await writeFile(modelfile, modelfileText);
	const origin = `http://${HOST}:${await checkPort(port)}`;
	const env = {HOME: home, OLLAMA_HOST: origin, OLLAMA_MODELS: store, OLLAMA_NO_CLOUD: '1'};
	const server = launch(ollama, ['serve'], {...env, OLLAMA_KEEP_ALIVE: '-1'});
	const removeHome = () => rmSync(home, {recursive: true, force: true});
	process.once('exit', removeHome);
	const exited = server.exited.finally(removeHome);
	const stop = async () => void (await Promise.all([server.stop(), exited]));
	try {
		await waitUntilHealthy(server, origin);
		await run(ollama, ['create', model, '--file', modelfile], env);
	} catch (error) {
		await stop();
		throw error;
	}
	return {exited, stop, origin, store};
}

/** Serves a ChatML model with tool calling, which SmolLM2's own template lacks. Resolves once it is loaded. */
export async function startOllama({gguf, port, context, threads}: ServerOptions): Promise<ModelServer> {
	const model = basename(gguf, '.gguf').toLowerCase();
	const modelfile = [
		`FROM "${gguf}"`,
		`TEMPLATE """${TOOL_TEMPLATE}"""`,
		`PARAMETER num_ctx ${context || 8192}`,
		`PARAMETER num_thread ${threads ?? 0}`,
	];
	const home = await mkdtemp(join(tmpdir(), 'inkling-ollama-'));
	const {origin, exited, stop} = await launchOllama(home, model, `${modelfile.join('\n')}\n`, port);
	await (await fetch(`${origin}/api/generate`, {method: 'POST', body: JSON.stringify({model})})).text();
	return {exited, stop, baseUrl: `${origin}/v1`, model};
}
