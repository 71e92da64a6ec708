import type {Message, Usage} from '../protocol/messages.ts';
import {tokensOf} from '../protocol/tokens.ts';

const assumedSize = 128_000;
const largestReserve = 20_000;

/** How full the model's context window is. */
export class ContextWindow {
	/** In tokens, where it is known. */
	size?: number;
	/** The system prompt and the tools. */
	overhead = 0;
	/** What the last request and its answer came to. */
	lastUsed = 0;
	/** By how much the server's last count exceeded our estimate. It is negative when we were too cautious. */
	#correction = 0;

	/** What a request may take, leaving room for the answer. */
	get budget(): number {
		const size = this.size ?? assumedSize;
		return Math.floor(size - Math.min(size / 4, largestReserve));
	}

	/** The characters that one tool result may have: about a quarter of the window. */
	get resultLimit(): number {
		return Math.floor((this.size ?? assumedSize) * 0.7);
	}

	used(messages: readonly Message[]): number {
		return this.overhead + tokensOf(messages) + this.#correction;
	}

	/** A count far below the estimate is not believed: it may leave out cached tokens, or ones the server cut. */
	measured(messages: readonly Message[], {input = 0, output = 0}: Partial<Usage> = {}): void {
		const estimate = this.overhead + tokensOf(messages);
		this.#correction = input > estimate * 0.6 ? input - estimate : 0;
		this.lastUsed = estimate + this.#correction + output;
	}

	forgetCounts(): void {
		[this.#correction, this.lastUsed] = [0, 0];
	}
}
