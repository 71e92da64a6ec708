import {LimitError} from '../protocol/errors.ts';
import type {Call, ResultMessage} from '../protocol/messages.ts';
import {count} from '../protocol/text.ts';

const repeatLimit = 5;

/** Ends a turn that has gone on too long, or is going round in circles. */
export class TurnLimits {
	#steps = 0;
	#lastStep = '';
	#repeats = 0;

	countRequest(maxSteps: number): void {
		if (this.#steps++ >= maxSteps) {
			throw new LimitError(`Stopped at the limit of ${count(maxSteps, 'step')}; ask to go on, or raise --max-steps.`);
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
