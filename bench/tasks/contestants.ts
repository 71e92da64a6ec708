export type Setting = {baseUrl: string; model: string; window: number; project: string; prompt: string};

/** How to run an assistant on one prompt, free to use all its tools. `files` go under its home folder, as JSON. */
type Start = {args: string[]; env?: Record<string, string>; files?: Record<string, unknown>};

const apiKey = 'dummy-key';

export const contestants: Record<string, (setting: Setting) => Start> = {
	inkling: ({baseUrl, model, window, prompt}) => ({
		args: ['--base-url', baseUrl, '-m', model, '--context-window', String(window), '--mode', 'full', '-p', prompt],
	}),
	pi: ({baseUrl, model, window, prompt}) => ({
		args: ['--model', `bench/${model}`, '-p', prompt],
		env: {PI_OFFLINE: '1', PI_TELEMETRY: '0'},
		files: {
			'.pi/agent/models.json': {
				providers: {bench: {baseUrl, api: 'openai-completions', apiKey, models: [{id: model, contextWindow: window}]}},
			},
			// Its default reserve is larger than a small window, so it would compact after every answer.
			'.pi/agent/settings.json': {compaction: {reserveTokens: Math.min(16_384, Math.floor(window / 4))}},
		},
	}),
	nanocoder: ({baseUrl, model, window, project, prompt}) => ({
		args: ['--mode', 'yolo', 'run', prompt],
		env: {NANOCODER_CONTEXT_LIMIT: String(window)},
		files: {
			'.config/nanocoder/agents.config.json': {
				nanocoder: {
					providers: [{name: 'bench', baseUrl, apiKey, models: [model], requestTimeout: -1, socketTimeout: -1}],
				},
			},
			'.config/nanocoder/nanocoder-preferences.json': {
				lastProvider: 'bench',
				lastModel: model,
				trustedDirectories: [project],
			},
		},
	}),
};
