import {clip, tail} from '../protocol/text.ts';

/** Keeps the start and the end of any amount of output, in bounded memory. */
export class OutputBuffer {
	readonly #limit: number;
	#start = '';
	#end = '';
	#dropped = 0;

	constructor(limit: number) {
		this.#limit = limit;
	}

	add(text: string): void {
		if (this.#start.length < this.#limit) this.#start += text;
		else this.#end += text;
		if (this.#end.length < 4 * this.#limit) return;
		const kept = tail(this.#end, this.#limit);
		this.#dropped += this.#end.length - kept.length;
		this.#end = kept;
	}

	/** Of all that was added. */
	get length(): number {
		return this.#start.length + this.#dropped + this.#end.length;
	}

	toString(limit = this.#limit): string {
		return clip(this.#start + this.#end, limit, this.#dropped);
	}
}
