import type {Listener} from '../protocol/events.ts';

/** Keeps a retried answer from being shown twice: what repeats the earlier attempt is not sent again. */
export class ShownText {
	readonly #emit: Listener;
	#shown = '';
	#matched = 0;

	constructor(emit: Listener) {
		this.#emit = emit;
	}

	startAttempt(): void {
		this.#matched = 0;
	}

	add(text: string): void {
		const overlap = Math.min(text.length, this.#shown.length - this.#matched);
		if (overlap > 0 && !this.#shown.startsWith(text.slice(0, overlap), this.#matched)) {
			this.settle();
			this.add(text);
			return;
		}
		const fresh = text.slice(overlap);
		this.#matched += text.length;
		this.#shown += fresh;
		if (fresh) this.#emit({type: 'text', text: fresh});
	}

	/** Withdraws whatever an earlier attempt showed beyond this one. */
	settle(): void {
		if (this.#matched === this.#shown.length) return;
		this.#shown = this.#shown.slice(0, this.#matched);
		this.#emit({type: 'restart'});
		if (this.#shown) this.#emit({type: 'text', text: this.#shown});
	}

	withdraw(): void {
		this.startAttempt();
		this.settle();
	}

	get text(): string {
		return this.#shown;
	}
}
