import type {Price, providerIds, WireFormat} from '../settings/schema.ts';

/** Where a server departs from the common form. */
export type Quirks = {
	/** Optional request fields that it refuses. */
	omit?: string[];
	/** Takes its output cap as `max_completion_tokens`. */
	completionCap?: boolean;
	/** Reasoning must never be sent back (`never`), or be there even when empty (`always`). */
	reasoningBack?: 'never' | 'always';
	/** Refuses a user message straight after a tool result. */
	answerAfterResults?: boolean;
	/** Call ids must be nine alphanumerics. */
	shortIds?: boolean;
	/** Each call must carry a thought signature. */
	signedCalls?: boolean;
	/** Schema keywords that it refuses. */
	dropFromSchemas?: string[];
	/** Added to every request. */
	extraBody?: Record<string, unknown>;
};

export type Provider = {
	title: string;
	/** Local servers may list several, tried in order. */
	baseUrls: string[];
	/** The environment variable that holds its address, where that is the user's own. */
	addressVariable?: string;
	keyVariable: string;
	/** Runs on the user's machine, and needs no key. */
	local?: boolean;
	wire: WireFormat;
	quirks?: Quirks;
	/** Model ids that are its own, and so need no `provider/` before them. */
	owns?: RegExp;
	/** With no model chosen, the newest listed one that matches the earliest pattern is used. */
	prefers?: RegExp[];
	/** For when the list cannot be had. */
	fallbackModel?: string;
	/** Its list holds only ids, so it is not asked about a model that is already chosen. */
	listsOnlyIds?: boolean;
	/** Where its list is, relative to the base URL, and the header that takes the key there. */
	list?: {path: string; keyHeader: string; headers?: Record<string, string>};
	/** Input limits of models that the list does not describe. The first match counts. */
	windows?: Array<[RegExp, number]>;
	/** List prices, by exact id without its date: a model that is not here has no cost shown, rather than a guess. */
	prices?: Array<[RegExp, Price]>;
};

const openaiWindows: Provider['windows'] = [
	[/^gpt-5(?!.*chat)/, 272_000],
	[/^gpt-4\.1/, 1_000_000],
	[/^o[134]\b/, 200_000],
];

/** In the order in which keys and servers are looked for. */
export const providers: Record<string, Provider> = {
	anthropic: {
		title: 'Anthropic',
		baseUrls: ['https://api.anthropic.com/v1'],
		keyVariable: 'ANTHROPIC_API_KEY',
		wire: 'messages',
		owns: /^claude-/,
		prefers: [/^claude-sonnet-/, /^claude-opus-/],
		fallbackModel: 'claude-sonnet-5-6',
		list: {path: 'models?limit=1000', keyHeader: 'x-api-key', headers: {'anthropic-version': '2023-06-01'}},
		windows: [[/^claude-/, 200_000]],
		prices: [
			[/^claude-(fable|mythos)-5-1$/, {input: 10, output: 50, cached: 0.25, cacheWrite: 12.5}],
			[/^claude-(fable|mythos)-5$/, {input: 10, output: 50, cached: 1, cacheWrite: 12.5}],
			[/^claude-opus-5-5$/, {input: 4, output: 20, cached: 0.2, cacheWrite: 5}],
			[/^claude-opus-(4-[5-8]|5)$/, {input: 5, output: 25, cached: 0.5, cacheWrite: 6.25}],
			[/^claude-sonnet-4-[56]$/, {input: 3, output: 15, cached: 0.3, cacheWrite: 3.75}],
			[/^claude-haiku-4-5$/, {input: 1, output: 5, cached: 0.1, cacheWrite: 1.25}],
		],
	},
	openai: {
		title: 'OpenAI',
		baseUrls: ['https://api.openai.com/v1'],
		keyVariable: 'OPENAI_API_KEY',
		wire: 'responses',
		quirks: {completionCap: true},
		owns: /^(gpt-\d|o\d|chatgpt-|ft:)/,
		prefers: [/^gpt-[\d.]+(-sol)?$/],
		fallbackModel: 'gpt-5.6-sol',
		listsOnlyIds: true,
		windows: openaiWindows,
	},
	gemini: {
		title: 'Gemini',
		baseUrls: ['https://generativelanguage.googleapis.com/v1beta/openai'],
		keyVariable: 'GEMINI_API_KEY',
		wire: 'chat',
		quirks: {signedCalls: true, reasoningBack: 'never', dropFromSchemas: ['const']},
		owns: /^gemini-/,
		prefers: [/^gemini-pro-latest$/, /^gemini-[\d.]+-pro(-preview)?$/, /^gemini-[\d.]+-flash/],
		fallbackModel: 'gemini-flash-latest',
		list: {path: '../models?pageSize=1000', keyHeader: 'x-goog-api-key'},
	},
	openrouter: {
		title: 'OpenRouter',
		baseUrls: ['https://openrouter.ai/api/v1'],
		keyVariable: 'OPENROUTER_API_KEY',
		wire: 'chat',
		quirks: {extraBody: {plugins: [{id: 'context-compression', enabled: false}], cache_control: {type: 'ephemeral'}}},
		prefers: [/^anthropic\/claude-sonnet-[\d.]+$/],
		fallbackModel: 'openrouter/auto',
	},
	deepseek: {
		title: 'DeepSeek',
		baseUrls: ['https://api.deepseek.com'],
		keyVariable: 'DEEPSEEK_API_KEY',
		wire: 'chat',
		quirks: {reasoningBack: 'always'},
		owns: /^deepseek-(chat|reasoner|v\d)[^:]*$/,
		prefers: [/-pro$/, /-chat$/],
		fallbackModel: 'deepseek-v4-pro',
		listsOnlyIds: true,
		windows: [[/^deepseek-v4/, 1_000_000]],
	},
	groq: {
		title: 'Groq',
		baseUrls: ['https://api.groq.com/openai/v1'],
		keyVariable: 'GROQ_API_KEY',
		wire: 'chat',
		quirks: {reasoningBack: 'never'},
		prefers: [/gpt-oss-120b/, /kimi/, /qwen/, /llama.*70b/],
		fallbackModel: 'openai/gpt-oss-120b',
	},
	mistral: {
		title: 'Mistral',
		baseUrls: ['https://api.mistral.ai/v1'],
		keyVariable: 'MISTRAL_API_KEY',
		wire: 'chat',
		quirks: {omit: ['stream_options'], reasoningBack: 'never', answerAfterResults: true, shortIds: true},
		owns: /^\w+tral-[^:]*(latest|\d{4})$/,
		prefers: [/^mistral-medium-latest$/, /^devstral.*latest$/, /^mistral-large/],
		fallbackModel: 'mistral-medium-latest',
	},
	xai: {
		title: 'xAI',
		baseUrls: ['https://api.x.ai/v1'],
		keyVariable: 'XAI_API_KEY',
		wire: 'chat',
		quirks: {reasoningBack: 'never', completionCap: true, dropFromSchemas: ['additionalProperties']},
		owns: /^grok-/,
		prefers: [/^grok-[\d.]+$/, /^grok-code/, /^grok-\d/],
		fallbackModel: 'grok-4',
	},
	azure: {
		title: 'Azure OpenAI',
		baseUrls: [],
		addressVariable: 'AZURE_OPENAI_ENDPOINT',
		keyVariable: 'AZURE_OPENAI_API_KEY',
		wire: 'responses',
		quirks: {completionCap: true},
		listsOnlyIds: true,
		windows: openaiWindows,
	},
	ollama: {
		title: 'Ollama',
		baseUrls: ['http://localhost:11434/v1'],
		addressVariable: 'OLLAMA_HOST',
		keyVariable: 'OLLAMA_API_KEY',
		owns: /^[^/]+:/,
		local: true,
		wire: 'chat',
	},
	llamacpp: {
		title: 'llama.cpp',
		baseUrls: ['http://localhost:9931/v1', 'http://localhost:8080/v1'],
		keyVariable: 'LLAMA_API_KEY',
		local: true,
		wire: 'chat',
	},
	lmstudio: {
		title: 'LM Studio',
		baseUrls: ['http://localhost:1234/v1'],
		keyVariable: 'LM_API_TOKEN',
		local: true,
		wire: 'chat',
	},
	vllm: {title: 'vLLM', baseUrls: ['http://localhost:8000/v1'], keyVariable: 'VLLM_API_KEY', local: true, wire: 'chat'},
} satisfies Record<(typeof providerIds)[number], Provider>;

/** What `-m local` runs. */
export const defaultLocalModel = {
	name: 'Qwen3 4B Instruct',
	source: 'unsloth/Qwen3-4B-Instruct-2507-GGUF:Qwen3-4B-Instruct-2507-Q4_K_M.gguf',
	/** The weights and the engine together. */
	downloadSize: '2.5 GB',
};

const otherKeyVariables = ['OPENAI_ADMIN_KEY', 'OPENAI_CUSTOM_HEADERS', 'ANTHROPIC_AUTH_TOKEN', 'INKLING_SERVE_TOKEN'];

/** Commands never see these. */
export const keyVariables = [...Object.values(providers).map(provider => provider.keyVariable), ...otherKeyVariables];
