import {endOfJson} from '../../protocol/json.ts';
import type {Call} from '../../protocol/messages.ts';
import {brokenCall, callsInJson, type IsTool} from './jsonCalls.ts';

export type ReaderOptions = {
	isTool: IsTool;
	/** The model was taught the action format, so an action may follow prose. Otherwise JSON must be the whole answer. */
	taught: boolean;
};

export type Reading = {text: string; calls: Call[]};

/** What stands at the start of the unread text: so many characters of calls, plain text, or not yet known. */
type Found = {length: number; calls: Call[]} | 'text' | 'unknown';

const fenceLine = /^[ \t]*(`{3,}|~{3,})([^`]*)$/;
const jsonOpening = /^[ \t]*(?:(`{3,}|~{3,})[ \t]{0,9}(?:json[c5]?|tool_calls?|tool_code|action)?\s*)?(?=\{|\[\s*\{)/i;
const couldOpenJson = /^[ \t]*(?:`{1,2}|~{1,2}|(?:`{3,}|~{3,})[ \t]{0,9}\w{0,10}\s*(?:\[\s*)?|\[\s*)?$/;
const callKey = /\b(?:action|arguments|parameters|args)["']?\s*:/;
/** Text that ends a string and an object which it never opened. */
const strayEnd = /^[^{]*["']\s{0,9}\}[\s\]`]*$/;

/**
 * Parts an answer into its text and the calls written in it. Text is released as soon as it cannot be part of a
 * call, and any chunking gives the same result.
 */
export class AnswerReader {
	readonly #options: ReaderOptions;
	readonly #onText: (text: string) => void;
	readonly #calls: Call[] = [];
	#text = '';
	#textBeforeLastCall = 0;
	#heldSpace = '';
	#unread = '';
	#retryAt = 0;
	/** The start of the current line, as far as it has been read. */
	#line = '';
	#lastCharacter = '';
	#openFence?: string;

	constructor(options: ReaderOptions, onText: (text: string) => void = () => {}) {
		this.#options = options;
		this.#onText = onText;
	}

	push(chunk: string): void {
		this.#unread += chunk;
		if (this.#unread.length >= this.#retryAt) this.#read(false);
	}

	end(): Reading {
		this.#read(true);
		const last = this.#calls.at(-1);
		// Running it would write only the content before the quote.
		if (last && strayEnd.test(this.#text.slice(this.#textBeforeLastCall)))
			this.#calls.splice(-1, 1, brokenCall(last.name, 'an unescaped quote ends its JSON too soon'));
		return {text: this.#text, calls: this.#calls};
	}

	#read(isFinal: boolean): void {
		while (this.#unread) {
			// A fence may open at the end of a sentence.
			const mayOpen = !this.#line || (this.#unread.startsWith('`') && this.#lastCharacter !== '`');
			const found = mayOpen && !this.#openFence ? this.#findJson(isFinal) : 'text';
			if (found === 'unknown') break;
			if (found === 'text') {
				this.#release(/^`*[^`\n]*\n?/.exec(this.#unread)?.[0].length ?? 1);
			} else {
				this.#calls.push(...found.calls);
				this.#textBeforeLastCall = this.#text.length;
				if (this.#line) this.#heldSpace = '\n';
				this.#line = '';
				this.#unread = this.#unread.slice(found.length);
			}
		}
		// Looking again at a long call after every chunk would take quadratic time.
		this.#retryAt = this.#unread.length > 2000 ? this.#unread.length * 1.5 : 0;
	}

	#findJson(isFinal: boolean): Found {
		const {taught} = this.#options;
		if (!taught && this.#text) return 'text';
		const first = this.#jsonAt(this.#unread, isFinal);
		if (taught || typeof first === 'string') return first;
		const calls = [...first.calls];
		for (let rest = this.#unread.slice(first.length).trimStart(); rest; ) {
			const next = this.#jsonAt(rest, isFinal);
			if (typeof next === 'string') return next;
			calls.push(...next.calls);
			rest = rest.slice(next.length).trimStart();
		}
		return isFinal ? {length: this.#unread.length, calls} : 'unknown';
	}

	#jsonAt(text: string, isFinal: boolean): Found {
		const opening = jsonOpening.exec(text);
		if (!opening) return !isFinal && couldOpenJson.test(text) ? 'unknown' : 'text';
		const [{length: start}, fence] = opening;
		const closer = fence
			? new RegExp(`^(?:\\s*${fence}${fence[0]}*[ \\t]*(?:\\r?\\n|$)|[ \\t\\r]*\\n\\s*${fence}${fence[0]}*[ \\t]+)`)
			: /^[ \t\r,;]*(?:\n|$)/;
		const calls: Call[] = [];
		// Several objects may stand in a row, on one line or in one fence.
		for (let from = start; ; ) {
			const end = endOfJson(text, from);
			const after = end === -1 ? '' : text.slice(end);
			const closing = closer.exec(after)?.[0];
			if (!isFinal && !closing?.endsWith('\n') && !after.trimStart().includes('\n')) return 'unknown';
			const found = this.#callsIn(text.slice(from, end === -1 ? undefined : end));
			if (!found) return 'text';
			const upTo = (length: number, last = found) => ({length, calls: [...calls, ...last]});
			if (end === -1 || (fence && !after.trim())) return upTo(text.length);
			if (closing !== undefined) return upTo(end + closing.length);
			if (/^\s*(?:,\s*)?\{/.test(after)) {
				calls.push(...found);
				from = text.indexOf('{', end);
				continue;
			}
			const runsOn = /^\s*["'}\]]/.test(after) || /["'}]$/.test(after.split('\n', 1)[0]?.trimEnd() ?? '');
			if (!fence && !runsOn && !found[0]?.problem) return 'text';
			// What follows belongs to the call, so a quote inside it ended the object too soon.
			return isFinal ? upTo(text.length, this.#callsIn(text.slice(from))) : 'unknown';
		}
	}

	/** A taught model that calls an unknown tool, with a tool's kind of arguments, is told so. */
	#callsIn(json: string): Call[] | undefined {
		const {isTool, taught} = this.#options;
		const isAttempt = (call: Call) => callKey.test(json) && /^\{"(file|path|command)":/.test(call.arguments);
		return callsInJson(json, call => isTool(call.name) || (taught && isAttempt(call)));
	}

	#release(length: number): void {
		const piece = this.#unread.slice(0, length);
		this.#unread = this.#unread.slice(length);
		if (this.#line.length < 200) this.#line += piece.slice(0, 200 - this.#line.length);
		this.#lastCharacter = piece.slice(-1);
		if (piece.endsWith('\n')) this.#endLine();
		const body = piece.trimEnd();
		if (body) {
			const space = this.#text ? this.#heldSpace : this.#heldSpace.slice(this.#heldSpace.lastIndexOf('\n') + 1);
			this.#text += space + body;
			this.#heldSpace = '';
			this.#onText(space + body);
		}
		this.#heldSpace += piece.slice(body.length);
	}

	#endLine(): void {
		const [, fence, info] = fenceLine.exec(this.#line.trimEnd()) ?? [];
		if (!this.#openFence) this.#openFence = fence;
		else if (fence?.startsWith(this.#openFence) && !info) this.#openFence = undefined;
		this.#line = '';
	}
}

/** The same reading of a complete answer. It is pure, but for the ids that it gives to calls. */
export function readAnswer(answer: string, options: ReaderOptions): Reading {
	const reader = new AnswerReader(options);
	reader.push(answer);
	return reader.end();
}
