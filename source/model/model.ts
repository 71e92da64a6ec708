import type {Call, Message, ToolSpec, Usage} from '../protocol/messages.ts';

export type ModelRequest = {system: string; messages: readonly Message[]; tools: ToolSpec[]; signal: AbortSignal};

export type Delta = {type: 'text' | 'reasoning'; text: string};

/** What a stream held besides its text. */
export type Reply = {
	calls: Call[];
	/** It stopped at the output limit. */
	cutOff: boolean;
	usage?: Usage;
	replay?: unknown;
};

export type Model = {
	/** The provider or address, and the model's id. */
	name: string;
	/** One attempt. Rejects with a `ModelError`, or with the signal's reason. */
	stream(request: ModelRequest, onDelta: (delta: Delta) => void): Promise<Reply>;
};
