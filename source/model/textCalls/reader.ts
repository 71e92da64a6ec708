import type {Call} from '../../base/messages.ts';
import {head} from '../../base/text.ts';
import {readBareJson} from './bareJson.ts';
import {brokenCall, type IsTool, type Written} from './bodies.ts';
import {callMarkers, closingTags, framing, loneEnds, maxEndLength, readMarkup, reasoningForms} from './dialects.ts';
import {Prose} from './prose.ts';

export type ReaderOptions = {
	/** Without this there are no tools, and what looks like a call stays in the text. */
	isTool?: IsTool;
	/** The model was taught the action format, so an action may follow prose. Otherwise JSON must be the whole answer. */
	taught: boolean;
};

export type ReaderListeners = {
	onText?(text: string): void;
	onReasoning?(text: string): void;
	/** All the text so far has turned out to be reasoning. */
	onWithdraw?(): void;
};

export type Reading = {text: string; calls: Call[]};

/** What became of the start of the unread text. */
type Step = 'taken' | 'text' | 'unknown';

const markers = [...callMarkers, ...framing, ...closingTags, ...reasoningForms.keys(), ...loneEnds.keys()];
const anyOf = (texts: string[]) => texts.map(text => text.replace(/[|[\].]/g, '\\$&')).join('|');
const leadingMarker = new RegExp(`^(?:${anyOf(markers)})`);
const anyLoneEnd = new RegExp(anyOf([...loneEnds.keys()]));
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
	readonly #spokenOf = new Set<string>();

	constructor(options: ReaderOptions, listeners: ReaderListeners = {}) {
		this.#options = options;
		this.#listeners = listeners;
		this.#prose = this.#newProse();
	}

	push(chunk: string): void {
		this.#unread += chunk;
		if (this.#unread.length >= this.#retryAt) this.#read(false);
	}

	end(): Reading {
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

	#addCalls({length, calls}: Written): Step {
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
		if (mustEnd && (this.#spokenOf.has(marker) || !end.test(this.#unread))) {
			if (!isFinal) return 'unknown';
			this.#spokenOf.add(marker);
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
		if (isQuoted || this.#spokenOf.has(marker)) return 'text';
		if (this.#calls.length === 0) {
			if (this.#hasReasoned && this.#options.isTool) return this.#skip(marker.length);
			if (this.#hasReasoned || this.#prose.text.includes(start)) {
				this.#spokenOf.add(marker);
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
export function readAnswer(answer: string, options: ReaderOptions): Reading {
	const reader = new AnswerReader(options);
	reader.push(answer);
	return reader.end();
}
