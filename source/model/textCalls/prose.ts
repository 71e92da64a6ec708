const fenceLine = /^[ \t]*(`{3,}|~{3,})([^`]*)$/;
const jsonMember = /["']\s?:\s?["']/;

/** The text of an answer so far: shown without the white space at its ends, and followed into and out of code. */
export class Prose {
	text = '';
	/** The start of the current line. */
	line = '';
	lastCharacter = '';
	readonly #onText: (text: string) => void;
	#heldSpace = '';
	#followsMarkup = false;
	#fence?: string;
	/** How many backticks opened the code span that is open, and how many have just been read. */
	#span = 0;
	#backticks = 0;

	constructor(onText: (text: string) => void) {
		this.#onText = onText;
	}

	get isFenced(): boolean {
		return this.#fence !== undefined;
	}

	/** Whether `next` is inside a code span or a JSON string. Neither goes on past the end of a line. */
	isQuoting(next: string): boolean {
		this.#endBackticks();
		const inJson = jsonMember.test(this.line) && !/[}\]]/.test(this.lastCharacter);
		return (this.#span > 0 || inJson) && !/^\r?\n/.test(next);
	}

	get isInSpan(): boolean {
		this.#endBackticks();
		return this.#span > 0;
	}

	/** A piece has backticks only at its start, and a line break only at its end. */
	add(piece: string): void {
		const backticks = piece.lastIndexOf('`') + 1;
		this.#backticks += backticks;
		if (piece.length > backticks) this.#endBackticks();
		if (this.line.length < 200) this.line += piece.slice(0, 200 - this.line.length);
		this.lastCharacter = piece.slice(-1);
		if (piece.endsWith('\n')) this.#endLine();
		const body = piece.trimEnd();
		if (body) {
			const space = this.text ? this.#heldSpace : this.#heldSpace.slice(this.#heldSpace.lastIndexOf('\n') + 1);
			const shown = this.text || !this.#followsMarkup ? space + body : body.trimStart();
			this.text += shown;
			this.#heldSpace = '';
			this.#onText(shown);
		}
		this.#heldSpace += piece.slice(body.length);
	}

	/** Markup was taken out here, so what follows starts a line. */
	interrupt(): void {
		if (this.line) this.#heldSpace = '\n';
		this.#followsMarkup = true;
		this.line = '';
		this.#span = this.#backticks = 0;
	}

	#endBackticks(): void {
		if (this.#backticks === this.#span) this.#span = 0;
		else this.#span ||= this.#backticks;
		this.#backticks = 0;
	}

	#endLine(): void {
		const [, fence, info] = fenceLine.exec(this.line.trimEnd()) ?? [];
		// A fence may also open at the end of a sentence, or after a list's bullet.
		if (!this.#fence) this.#fence = fence ?? (this.#span >= 3 ? '`'.repeat(this.#span) : undefined);
		else if (fence?.startsWith(this.#fence) && !info) this.#fence = undefined;
		this.line = '';
		this.#span = 0;
	}
}
