// As much of node-llama-cpp as Inkling uses. It is installed on demand, so its own declarations are not at hand.

export type Turn = {type: 'system' | 'user'; text: string} | {type: 'model'; response: string[]};

type Sequence = {
	readonly nextTokenIndex: number;
	readonly tokenMeter: {readonly usedOutputTokens: number};
	adaptStateToTokens(tokens: number[], allowShift: boolean): Promise<void>;
	evaluateWithoutGeneratingNewTokens(tokens: number[]): Promise<void>;
};

export type LoadedModel = {
	readonly tokenizer: unknown;
	readonly trainContextSize: number;
	readonly fileInsights: {readonly totalParameters: number};
	createContext(options: {
		contextSize: number | {max: number};
		threads: number;
		createSignal: AbortSignal;
	}): Promise<{readonly contextSize: number; getSequence(): Sequence}>;
	dispose(): Promise<void>;
};

export type Llama = {
	readonly gpu: string | false;
	readonly cpuMathCores: number;
	loadModel(options: {modelPath: string; loadSignal: AbortSignal}): Promise<LoadedModel>;
	createGrammarForJsonSchema(schema: object): Promise<unknown>;
};

type LlamaChat = {
	readonly chatWrapper: {
		generateContextState(options: {chatHistory: Turn[]}): {contextText: {tokenize(tokenizer: unknown): number[]}};
	};
	generateResponse(
		history: Turn[],
		options: {
			signal: AbortSignal;
			maxTokens: number;
			grammar: unknown;
			temperature: number;
			topK: number;
			topP: number;
			repeatPenalty: false;
			onResponseChunk(chunk: {text: string; segmentType?: string}): void;
		},
	): Promise<{metadata: {stopReason: string}}>;
};

export type Library = {
	getLlama(options: {
		gpu: 'metal' | false;
		build: 'never';
		skipDownload: true;
		progressLogs: false;
		logLevel: 'error';
		logger(level: string, message: string): void;
	}): Promise<Llama>;
	LlamaChat: new (options: {contextSequence: Sequence}) => LlamaChat;
};
