import {endOfJson} from '../../protocol/json.ts';
import type {Call} from '../../protocol/messages.ts';
import {callsInJson, type IsTool} from './jsonCalls.ts';

export type ReaderOptions = {
	isTool: IsTool;
	/** The model was taught the action format, so an action may follow prose. Otherwise JSON must be the whole answer. */
	taught: boolean;
};

export type Reading = {text: string; calls: Call[]};

/** What stands at the start of the unread text: so many characters of calls, plain text, or not yet known. */
type Found = {length: number; calls: Call[]} | 'text' | 'unknown';

const fenceLine = /^[ \t]*(`{3,}|~{3,})([^`]*)$/;
const jsonOpening = /^[ \t]*(?:(`{3,}|~{3,})[ \t]*(?:json[c5]?|tool_calls?|tool_code|action)?\s*)?(?=\{|\[\s*\{)/i;
const couldOpenJson = /^[ \t]*(?:`{1,2}|~{1,2}|(?:`{3,}|~{3,})[ \t]*\w{0,10}\s*(?:\[\s*)?|\[\s*)?$/;

/**
 * Parts an answer into its text and the calls written in it. Text is released as soon as it cannot be part of a
 * call, and any chunking gives the same result.
 */
export class AnswerReader {
	readonly #options: ReaderOptions;
	readonly #onText: (text: string) => void;
	readonly #calls: Call[] = [];
	#text = '';
	#heldSpace = '';
	#unread = '';
	#retryAt = 0;
	/** The start of the current line, as far as it has been read. */
	#line = '';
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
		return {text: this.#text, calls: this.#calls};
	}

	#read(isFinal: boolean): void {
		while (this.#unread) {
			const found = this.#line || this.#openFence ? 'text' : this.#findJson(isFinal);
			if (found === 'unknown') break;
			if (found === 'text') {
				this.#release(this.#unread.indexOf('\n') + 1 || this.#unread.length);
			} else {
				this.#calls.push(...found.calls);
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
		const end = endOfJson(text, start);
		const after = end === -1 ? '' : text.slice(end);
		const closing = fence
			? new RegExp(`^\\s*${fence}${fence[0]}*[ \\t]*(?:\\r?\\n|$)`).exec(after)
			: /^[ \t\r,;]*(?:\n|$)/.exec(after);
		if (!isFinal && !/\S.*\n/.test(after) && !closing?.[0].endsWith('\n')) return 'unknown';
		const calls = callsInJson(text.slice(start, end === -1 ? undefined : end), call => this.#accepts(call));
		if (!calls) return 'text';
		if (end === -1 || (fence && !after.trim())) return {length: text.length, calls};
		if (closing) return {length: end + closing[0].length, calls};
		if (/^\s*,?\s*\{/.test(after)) return this.#withFollowing(text, start, end, calls, isFinal);
		if (!fence && !/^\s*["'}\]]/.test(after) && !calls[0]?.problem && !/["'}]\s*$/.test(after.split('\n', 1)[0] ?? ''))
			return 'text';
		// What follows belongs to the call, so a quote inside it ended the object too soon.
		if (!isFinal) return 'unknown';
		return {length: text.length, calls: callsInJson(text.slice(start), call => this.#accepts(call)) ?? calls};
	}

	/** Several objects in a row, on one line or in one fence. */
	#withFollowing(text: string, start: number, end: number, calls: Call[], isFinal: boolean): Found {
		const nextStart = text.indexOf('{', end);
		const rest = this.#jsonAt(text.slice(0, start) + text.slice(nextStart), isFinal);
		if (typeof rest === 'string') return rest;
		return {length: rest.length + nextStart - start, calls: [...calls, ...rest.calls]};
	}

	/** A taught model that names an unknown tool, with a tool's kind of arguments, is told so. */
	#accepts(call: Call): boolean {
		const {isTool, taught} = this.#options;
		return isTool(call.name) || (taught && /^\{"(file|path|command)":/.test(call.arguments));
	}

	#release(length: number): void {
		const piece = this.#unread.slice(0, length);
		this.#unread = this.#unread.slice(length);
		if (this.#line.length < 200) this.#line += piece.slice(0, 200 - this.#line.length);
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
