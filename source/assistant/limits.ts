import {InklingError, LimitError} from '../base/errors.ts';
import type {Call, Message, ResultMessage, Usage} from '../base/messages.ts';
import {count} from '../base/text.ts';
import {tokensOf} from '../base/tokens.ts';

const repeatLimit = 5;

/** Ends a turn that has gone on too long, or is going round in circles. */
export class TurnLimits {
	#steps = 0;
	#lastStep = '';
	#repeats = 0;

	countRequest(maxSteps: number): void {
		if (this.#steps++ >= maxSteps) {
			throw new LimitError(`Stopped at the limit of ${count(maxSteps, 'step')}`, 'ask to go on, or raise --max-steps');
		}
	}

	countResults(calls: Call[], results: ResultMessage[]): void {
		const step = JSON.stringify([calls.map(call => [call.name, call.arguments]), results.map(result => result.text)]);
		this.#repeats = step === this.#lastStep && !results.some(result => result.waiting) ? this.#repeats + 1 : 1;
		this.#lastStep = step;
		if (this.#repeats === repeatLimit) {
			throw new LimitError(
				`Stopped: the model made the same ${calls[0]?.name} call, with the same result, ${repeatLimit} times running.`,
			);
		}
	}
}

const assumedSize = 128_000;
const maxReserve = 20_000;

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
		return Math.floor(size - Math.min(size / 4, maxReserve));
	}

	/** The characters that one tool result may have: about a quarter of the window. */
	get maxResultLength(): number {
		return Math.floor((this.size ?? assumedSize) * 0.7);
	}

	used(messages: readonly Message[]): number {
		return this.overhead + tokensOf(messages) + this.#correction;
	}

	/** Compaction never shortens the user's latest words. */
	assertPromptFits(messages: readonly Message[]): void {
		const prompt = messages.slice(-1).filter(message => message.role === 'user' && !message.automatic);
		const needed = this.overhead + tokensOf(prompt);
		if (this.size && needed > this.size * 0.95) {
			throw new InklingError(
				`The prompt, with the instructions and tools, takes about ${needed} tokens, but the model's window is ${this.size}`,
				'send less, or give the model a larger window',
			);
		}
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
