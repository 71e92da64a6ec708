import type {Call} from '../../base/messages.ts';
import {head} from '../../base/text.ts';
import {callMarkers, closingTags, framing, loneEnds, maxEndLength, readMarkup, reasoningForms} from './dialects.ts';
import {brokenCall, type CallSpan, type IsTool, readBareJson} from './json.ts';

type ReaderOptions = {
	/** Without this there are no tools, and what looks like a call stays in the text. */
	isTool?: IsTool;
	/** The model was taught the action format, so an action may follow prose. Otherwise JSON must be the whole answer. */
	taught: boolean;
};

type ReaderListeners = {
	onText?(text: string): void;
	onReasoning?(text: string): void;
	/** All the text so far has turned out to be reasoning. */
	onWithdraw?(): void;
};

type ParsedAnswer = {text: string; calls: Call[]};

const fenceLine = /^[ \t]*(`{3,}|~{3,})([^`]*)$/;
const jsonMember = /["']\s?:\s?["']/;

/** The text of an answer so far: shown without the white space at its ends, and followed into and out of code. */
class Prose {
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

/** What became of the start of the unread text. */
type Step = 'taken' | 'text' | 'unknown';

const markers = [...callMarkers, ...framing, ...closingTags, ...reasoningForms.keys(), ...loneEnds.keys()];
const alternatives = (texts: string[]) => texts.map(text => text.replace(/[|[\].]/g, '\\$&')).join('|');
const leadingMarker = new RegExp(`^(?:${alternatives(markers)})`);
const anyLoneEnd = new RegExp(alternatives([...loneEnds.keys()]));
const maxMarkerLength = Math.max(...markers.map(marker => marker.length));

/** How a sentence goes on after a tag that it only speaks of. */
const restOfSentence = /^(?:[,.;:)'"…]| [a-z]{1,14}[\s,.])/;
const lookAhead = 16;
/** Text that ends a string and an object, or a value, which it never opened. */
const strayEnd = /^[^{]*["']\s{0,9}\}[\s\]`]*$|<\/(?:(?:｜DSML｜)?parameter|arg_value)>/;

/**
 * Parts an answer into its text, its reasoning and the calls written in it. Text is released as soon as it cannot
 * be anything else, and any chunking gives the same result.
 */
export class AnswerReader {
	readonly #options: ReaderOptions;
	readonly #listeners: ReaderListeners;
	#prose: Prose;
	#calls: Call[] = [];
	#textBeforeLastCall = 0;
	#unread = '';
	#retryAt = 0;
	/** So many unread characters are known to hold no bare call. Looking again would take quadratic time. */
	#plainAhead = 0;
	#reasoningEnd?: RegExp;
	#hasReasoned = false;
	/** Starts and ends of reasoning that are known to be plain text here. */
	readonly #mentioned = new Set<string>();

	constructor(options: ReaderOptions, listeners: ReaderListeners = {}) {
		this.#options = options;
		this.#listeners = listeners;
		this.#prose = this.#newProse();
	}

	push(chunk: string): void {
		this.#unread += chunk;
		if (this.#unread.length >= this.#retryAt) this.#read(false);
	}

	end(): ParsedAnswer {
		this.#read(true);
		const {text} = this.#prose;
		const last = this.#calls.at(-1);
		// Running it would write only the content before the quote.
		if (last && strayEnd.test(text.slice(this.#textBeforeLastCall)))
			this.#calls.splice(-1, 1, brokenCall(last.name, 'an unescaped quote or tag ends it too soon'));
		return {text, calls: this.#calls};
	}

	#newProse(): Prose {
		return new Prose(text => this.#listeners.onText?.(text));
	}

	#read(isFinal: boolean): void {
		while (this.#unread) {
			let step = this.#reasoningEnd ? this.#readReasoning(this.#reasoningEnd, isFinal) : this.#readMarker(isFinal);
			if (step === 'text') step = this.#readJson(isFinal);
			if (step === 'unknown') break;
			if (step === 'text') this.#prose.add(this.#take(/^(?:[<[]|`*)[^`\n<[]*\n?/.exec(this.#unread)?.[0].length ?? 1));
		}
		// Looking again at a long call after every chunk would take quadratic time.
		this.#retryAt = this.#unread.length > 2000 ? this.#unread.length * 1.5 : 0;
	}

	#take(length: number): string {
		const taken = this.#unread.slice(0, length);
		this.#unread = this.#unread.slice(length);
		this.#plainAhead -= length;
		return taken;
	}

	#skip(length: number): Step {
		this.#take(length);
		this.#prose.interrupt();
		return 'taken';
	}

	#addCalls({length, calls}: CallSpan): Step {
		for (const call of calls) this.#calls.push(call);
		this.#textBeforeLastCall = this.#prose.text.length;
		// A broken call may be a draft, and must not hide the end of the reasoning that it is part of.
		const mayBeDraft = calls.at(-1)?.problem && !this.#hasReasoned;
		const end = mayBeDraft ? this.#unread.slice(0, length).search(anyLoneEnd) : -1;
		return this.#skip(end === -1 ? length : end);
	}

	#readJson(isFinal: boolean): Step {
		const {isTool, taught} = this.#options;
		const {line, lastCharacter, isFenced, text} = this.#prose;
		// A fence may open at the end of a sentence.
		const mayOpen = !line || (this.#unread.startsWith('`') && lastCharacter !== '`');
		if (!isTool || !mayOpen || isFenced || this.#plainAhead > 0 || (text && !taught)) return 'text';
		const found = readBareJson(this.#unread, isFinal, isTool, taught);
		if (!found) return 'unknown';
		if (found.calls.length > 0) return this.#addCalls(found);
		this.#plainAhead = found.length;
		return 'text';
	}

	#readMarker(isFinal: boolean): Step {
		const [prose, unread] = [this.#prose, this.#unread];
		if (prose.isFenced || (prose.line && !/^[<[]/.test(unread))) return 'text';
		const marker = leadingMarker.exec(unread)?.[0];
		if (!marker) {
			const mayBecomeOne =
				!isFinal && unread.length < maxMarkerLength && markers.some(whole => whole.startsWith(unread));
			return mayBecomeOne ? 'unknown' : 'text';
		}
		const after = unread.slice(marker.length, marker.length + lookAhead);
		if (!isFinal && after.length < lookAhead) return 'unknown';
		const isInSentence = restOfSentence.test(after);
		const isMention = isInSentence && /[ ('"]/.test(prose.lastCharacter) && prose.line !== '';
		const start = loneEnds.get(marker);
		if (start)
			return this.#readLoneEnd(marker, start, prose.isQuoting(after) || (isMention && this.#calls.length === 0));
		if (prose.isInSpan || prose.isQuoting(after)) return 'text';
		const end = reasoningForms.get(marker);
		if (end) return isMention ? 'text' : this.#startReasoning(marker, end, isFinal);
		if (framing.has(marker)) return isMention ? 'text' : this.#skip(marker.length);
		if (closingTags.has(marker)) return this.#calls.length > 0 ? this.#skip(marker.length) : 'text';
		if (!this.#options.isTool || isInSentence) return 'text';
		// No call runs before the answer ends, so nothing is lost by reading it only then.
		return isFinal ? this.#addCalls(readMarkup(unread)) : 'unknown';
	}

	#startReasoning(marker: string, end: RegExp, isFinal: boolean): Step {
		const {text, line} = this.#prose;
		const isWord = /^\w/.test(marker);
		// With no tools, calls stay in the text, and what they hold must stay as it is.
		if (text && (isWord || (!this.#options.isTool && !marker.startsWith('<|')))) return 'text';
		const mustEnd = isWord || (text && line.trim());
		if (mustEnd && (this.#mentioned.has(marker) || !end.test(this.#unread))) {
			if (!isFinal) return 'unknown';
			this.#mentioned.add(marker);
			return 'text';
		}
		this.#reasoningEnd = end;
		this.#hasReasoned = true;
		return this.#skip(marker.length);
	}

	#readReasoning(end: RegExp, isFinal: boolean): Step {
		const found = end.exec(this.#unread);
		const length = found?.index ?? this.#unread.length - (isFinal ? 0 : maxEndLength);
		if (length > 0) {
			const reasoning = this.#take(head(this.#unread, length).length);
			this.#listeners.onReasoning?.(reasoning);
		}
		if (!found) return 'unknown';
		this.#reasoningEnd = undefined;
		return this.#skip(found[0].length);
	}

	#readLoneEnd(marker: string, start: string, isQuoted: boolean): Step {
		if (isQuoted || this.#mentioned.has(marker)) return 'text';
		if (this.#calls.length === 0) {
			if (this.#hasReasoned && this.#options.isTool) return this.#skip(marker.length);
			if (this.#hasReasoned || this.#prose.text.includes(start)) {
				this.#mentioned.add(marker);
				return 'text';
			}
		}
		this.#listeners.onWithdraw?.();
		if (this.#prose.text) this.#listeners.onReasoning?.(this.#prose.text);
		this.#prose = this.#newProse();
		this.#calls = [];
		this.#plainAhead = 0;
		this.#hasReasoned = true;
		return this.#skip(marker.length);
	}
}

/** The same reading of a complete answer. It is pure, but for the ids that it gives to calls. */
export function readAnswer(answer: string, options: ReaderOptions): ParsedAnswer {
	const reader = new AnswerReader(options);
	reader.push(answer);
	return reader.end();
}
