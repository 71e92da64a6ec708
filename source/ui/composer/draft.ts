import {
	after,
	type Buffer,
	before,
	bufferOf,
	chipPattern,
	lineEnd,
	lineStart,
	spacedWordStart,
	splice,
	wordEnd,
	wordStart,
} from './buffer.ts';
import type {Stroke} from './keys.ts';

type Motion = (buffer: Buffer) => number;

const moves: Record<string, Motion> = {
	left: before,
	'ctrl+b': before,
	right: after,
	'ctrl+f': after,
	home: lineStart,
	'ctrl+a': lineStart,
	end: lineEnd,
	'ctrl+e': lineEnd,
	'alt+b': wordStart,
	'alt+left': wordStart,
	'ctrl+left': wordStart,
	'alt+f': wordEnd,
	'alt+right': wordEnd,
	'ctrl+right': wordEnd,
};
const erasures: Record<string, Motion> = {backspace: before, 'shift+backspace': before, delete: after, 'ctrl+d': after};
const kills: Record<string, Motion> = {
	'ctrl+k': buffer => (lineEnd(buffer) === buffer.cursor ? after(buffer) : lineEnd(buffer)),
	'ctrl+u': lineStart,
	'ctrl+w': spacedWordStart,
	'alt+backspace': wordStart,
	'alt+d': wordEnd,
};

const maxInlinePaste = 300;

/** What the user is writing: readline's editing keys, and long pastes held aside behind chips. */
export class Draft {
	buffer = bufferOf('');
	readonly #pastes = new Map<string, string>();
	#lastPaste?: {chip: string; breaks: number};
	#killed = '';
	#lastStroke = '';

	/** With each chip replaced by its paste. */
	get fullText(): string {
		return this.buffer.text.replace(chipPattern, chip => this.#pastes.get(chip) ?? chip);
	}

	/** A long text becomes a chip, so that typing stays quick. */
	set(text: string): void {
		this.#pastes.clear();
		this.buffer = bufferOf(text.length > 5000 ? this.#chipFor(text) : text);
	}

	insert(text: string): void {
		this.buffer = splice(this.buffer, this.buffer.cursor, text);
	}

	/** Does nothing for a key that is not an editing key. */
	edit({name, text}: Stroke): void {
		const {buffer} = this;
		const [move, erase, kill] = [moves[name], erasures[name], kills[name]];
		if (name === 'text' && text.length <= maxInlinePaste) this.insert(text);
		else if (name === 'text' || name === 'paste') this.#paste(text);
		else if (name === 'ctrl+y') this.insert(this.#killed);
		else if (move) this.buffer = {...buffer, cursor: move(buffer)};
		else if (erase) this.buffer = splice(buffer, erase(buffer));
		else if (kill) this.#kill(kill(buffer));
		this.#lastStroke = name;
	}

	#kill(to: number): void {
		const {text, cursor} = this.buffer;
		const earlier = this.#lastStroke in kills ? this.#killed : '';
		if (to !== cursor) this.#killed = to < cursor ? text.slice(to, cursor) + earlier : earlier + text.slice(cursor, to);
		this.buffer = splice(this.buffer, to);
	}

	#paste(text: string): void {
		const last = this.#lastStroke === 'paste' ? this.#lastPaste : undefined;
		// One paste may arrive in pieces.
		if (last && this.buffer.text.endsWith(last.chip, this.buffer.cursor)) {
			const whole = this.#pastes.get(last.chip) + text;
			this.#pastes.delete(last.chip);
			const chip = this.#chipFor(whole, text, last.breaks);
			this.buffer = splice(this.buffer, this.buffer.cursor - last.chip.length, chip);
		} else this.insert(text.length > maxInlinePaste || text.split('\n', 5).length > 3 ? this.#chipFor(text) : text);
	}

	/** Only the `latest` piece is read, so that many pieces take linear time. */
	#chipFor(whole: string, latest = whole, earlierBreaks = 0): string {
		const breaks = earlierBreaks + latest.split('\n').length - 1;
		const lines = latest.endsWith('\n') ? breaks : breaks + 1;
		const chip = `[pasted #${this.#pastes.size + 1}, ${lines > 1 ? `${lines} lines` : `${whole.length} characters`}]`;
		this.#pastes.set(chip, whole);
		this.#lastPaste = {chip, breaks};
		return chip;
	}
}
