import type {Endpoint} from '../endpoint.ts';
import type {ModelFacts} from '../model.ts';
import {ifPossible, lookUp, tokenCount} from './listing.ts';

/** `hosted`: the server only passes requests on to a service. */
type ServerFacts = ModelFacts & {hosted?: boolean};

type Ask = (endpoint: Endpoint, signal: AbortSignal) => Promise<ServerFacts>;

const maxLoadMs = 10 * 60_000;
const minOllamaWindow = 4096;

const askLlamaCpp: Ask = async (endpoint, signal) => {
	type Props = {default_generation_settings?: {n_ctx?: number}; chat_template_caps?: {supports_tools?: boolean}};
	// A server that routes between models loads the one that is named.
	const path = `../props?model=${encodeURIComponent(endpoint.model)}`;
	const props = await lookUp<Props>(endpoint, path, {signal, limitMs: 10_000});
	return {
		window: tokenCount(props?.default_generation_settings?.n_ctx),
		nativeTools: props?.chat_template_caps?.supports_tools,
	};
};

const askOllama: Ask = async (endpoint, signal) => {
	type Shown = {capabilities?: string[]; remote_host?: string; model_info?: Record<string, unknown>};
	type Loaded = {models?: Array<{name?: string; context_length?: number}>};
	const body = {model: endpoint.model};
	const shown = await ifPossible(lookUp<Shown>(endpoint, '../api/show', {signal, body, limitMs: 10_000}), signal);
	const nativeTools = shown?.capabilities?.includes('tools');
	if (shown?.remote_host || new URL(endpoint.baseUrl).host === 'ollama.com') {
		const trained = Object.entries(shown?.model_info ?? {}).find(([name]) => name.endsWith('.context_length'));
		return {nativeTools, window: tokenCount(trained?.[1]), constrains: false, hosted: true};
	}
	// Only a loaded model has a window. This loads it as the first request would, and generates nothing.
	if (shown) await ifPossible(lookUp(endpoint, '../api/generate', {signal, body, limitMs: maxLoadMs}), signal);
	const loaded = await ifPossible(lookUp<Loaded>(endpoint, '../api/ps', {signal}), signal);
	const names = [endpoint.model, `${endpoint.model}:latest`].map(name => name.toLowerCase());
	const window = tokenCount(loaded?.models?.find(({name = ''}) => names.includes(name.toLowerCase()))?.context_length);
	if (!shown && !window) throw new Error('This is not Ollama, or not one of its models.');
	const parameters = tokenCount(shown?.model_info?.['general.parameter_count']);
	return {nativeTools, parameters, window: window ?? minOllamaWindow};
};

const askLmStudio: Ask = async (endpoint, signal) => {
	type Instance = {id?: string; config?: {context_length?: number}};
	type Models = {models?: Array<{key?: string; loaded_instances?: Instance[]}>};
	const {models = []} = (await lookUp<Models>(endpoint, '../api/v1/models', {signal})) ?? {};
	const instance = models.flatMap(({key, loaded_instances = []}) =>
		loaded_instances.filter(({id}) => [id, key].includes(endpoint.model)),
	)[0];
	return {window: tokenCount(instance?.config?.context_length)};
};

const askers: Record<string, Ask> = {
	llamacpp: askLlamaCpp,
	ollama: askOllama,
	lmstudio: askLmStudio,
	vllm: async () => ({}),
};

/** What a local server's own API says, beyond its list of models. */
export async function askServer(server: string, endpoint: Endpoint, signal: AbortSignal): Promise<ServerFacts> {
	const ask = askers[server];
	const facts = ask && (await ifPossible(ask(endpoint, signal), signal));
	// llama.cpp and Ollama take a schema only in Chat Completions.
	return facts ? {constrains: endpoint.wire === 'chat', ...facts} : {};
}
