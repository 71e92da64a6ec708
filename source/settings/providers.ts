export type WireFormat = 'chat' | 'responses' | 'messages';

/** Where a Chat Completions server departs from the common form. */
export type Quirks = {
	/** Refuses `stream_options`. */
	noUsageOption?: boolean;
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
};

export const providers: Record<string, Provider> = {
	anthropic: {
		title: 'Anthropic',
		baseUrls: ['https://api.anthropic.com/v1'],
		keyVariable: 'ANTHROPIC_API_KEY',
		wire: 'messages',
	},
	openai: {title: 'OpenAI', baseUrls: ['https://api.openai.com/v1'], keyVariable: 'OPENAI_API_KEY', wire: 'responses'},
	gemini: {
		title: 'Gemini',
		baseUrls: ['https://generativelanguage.googleapis.com/v1beta/openai'],
		keyVariable: 'GEMINI_API_KEY',
		wire: 'chat',
		quirks: {signedCalls: true, reasoningBack: 'never', dropFromSchemas: ['const']},
	},
	openrouter: {
		title: 'OpenRouter',
		baseUrls: ['https://openrouter.ai/api/v1'],
		keyVariable: 'OPENROUTER_API_KEY',
		wire: 'chat',
		quirks: {extraBody: {plugins: [{id: 'context-compression', enabled: false}], cache_control: {type: 'ephemeral'}}},
	},
	deepseek: {
		title: 'DeepSeek',
		baseUrls: ['https://api.deepseek.com'],
		keyVariable: 'DEEPSEEK_API_KEY',
		wire: 'chat',
		quirks: {reasoningBack: 'always'},
	},
	groq: {
		title: 'Groq',
		baseUrls: ['https://api.groq.com/openai/v1'],
		keyVariable: 'GROQ_API_KEY',
		wire: 'chat',
		quirks: {reasoningBack: 'never'},
	},
	mistral: {
		title: 'Mistral',
		baseUrls: ['https://api.mistral.ai/v1'],
		keyVariable: 'MISTRAL_API_KEY',
		wire: 'chat',
		quirks: {noUsageOption: true, reasoningBack: 'never', answerAfterResults: true, shortIds: true},
	},
	xai: {
		title: 'xAI',
		baseUrls: ['https://api.x.ai/v1'],
		keyVariable: 'XAI_API_KEY',
		wire: 'chat',
		quirks: {reasoningBack: 'never', dropFromSchemas: ['additionalProperties']},
	},
	azure: {
		title: 'Azure OpenAI',
		baseUrls: [],
		addressVariable: 'AZURE_OPENAI_ENDPOINT',
		keyVariable: 'AZURE_OPENAI_API_KEY',
		wire: 'responses',
	},
	ollama: {
		title: 'Ollama',
		baseUrls: ['http://localhost:11434/v1'],
		addressVariable: 'OLLAMA_HOST',
		keyVariable: 'OLLAMA_API_KEY',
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
};

const otherKeyVariables = ['OPENAI_ADMIN_KEY', 'OPENAI_CUSTOM_HEADERS', 'ANTHROPIC_AUTH_TOKEN', 'INKLING_SERVE_TOKEN'];

/** Commands never see these. */
export const keyVariables = [...Object.values(providers).map(provider => provider.keyVariable), ...otherKeyVariables];
