import {megabytes} from '../../base/text.ts';
import {type Endpoint, hostOf} from '../endpoint.ts';
import {ModelError} from '../failures.ts';

const size = (limit: number, what: string) => ({limit, name: `${megabytes(limit)} of ${what}`});
// Not `toLocaleString`, which would load Unicode's tables.
const amount = (limit: number, what: string) => ({limit, name: `${limit} ${what}`});

/** The longest real answers have some hundred thousand tokens: under 2 MB, in one event a token. */
const limits = {
	text: size(8 * 2 ** 20, 'text'),
	reasoning: size(8 * 2 ** 20, 'reasoning'),
	arguments: size(64 * 2 ** 20, "calls' arguments"),
	parts: amount(10_000, 'calls or other parts'),
	events: amount(2_000_000, 'events'),
	stream: size(256 * 2 ** 20, 'data'),
};

type Measure = keyof typeof limits;

/** Cuts off an answer that does not end. The same request would only run away again, so it is not retried. */
export class AnswerMeter {
	readonly #endpoint: Endpoint;
	readonly #totals: Partial<Record<Measure, number>> = {};

	constructor(endpoint: Endpoint) {
		this.#endpoint = endpoint;
	}

	add(measure: Measure, more = 1): void {
		const total = (this.#totals[measure] ?? 0) + (more || 0);
		this.#totals[measure] = total;
		const {limit, name} = limits[measure];
		if (total <= limit) return;
		throw new ModelError(
			'fatal',
			`The answer from ${hostOf(this.#endpoint)} did not end, and was cut off at the limit of ${name}`,
			{
				remedy: "reword the request, limit the server's output, or choose another model",
			},
		);
	}
}
