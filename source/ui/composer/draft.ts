import {spawnSync} from 'node:child_process';
import {mkdtempSync, readFileSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import path from 'node:path';
import {removeSync} from 'fs-extra/esm';
import type {Environment} from '../../settings/settings.ts';
import {
	bufferOf,
	chipPattern,
	lineEnd,
	lineStart,
	nextCharacter,
	previousCharacter,
	spacedWordStart,
	splice,
	type TextBuffer,
	wordEnd,
	wordStart,
} from './buffer.ts';
import type {Keystroke} from './keys.ts';

type Motion = (buffer: TextBuffer) => number;

const moves: Record<string, Motion> = {
	left: previousCharacter,
	'ctrl+b': previousCharacter,
	right: nextCharacter,
	'ctrl+f': nextCharacter,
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
const erasures: Record<string, Motion> = {
	backspace: previousCharacter,
	'shift+backspace': previousCharacter,
	delete: nextCharacter,
	'ctrl+d': nextCharacter,
};
const kills: Record<string, Motion> = {
	'ctrl+k': buffer => (lineEnd(buffer) === buffer.cursor ? nextCharacter(buffer) : lineEnd(buffer)),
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
		this.buffer = bufferOf(text.length > 5000 ? this.#storePaste(text) : text);
	}

	insert(text: string): void {
		this.buffer = splice(this.buffer, this.buffer.cursor, text);
	}

	/** Does nothing for a key that is not an editing key. */
	edit(stroke: Keystroke): void {
		const {buffer} = this;
		const {text} = stroke;
		// Nobody types that much at once: it is one long line, from a terminal that does not mark pastes.
		const name = stroke.name === 'text' && text.length > maxInlinePaste ? 'paste' : stroke.name;
		const [move, erase, kill] = [moves[name], erasures[name], kills[name]];
		if (name === 'text') this.insert(text);
		else if (name === 'paste') this.#paste(text);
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
			const chip = this.#storePaste(whole, text, last.breaks);
			this.buffer = splice(this.buffer, this.buffer.cursor - last.chip.length, chip);
		} else this.insert(text.length > maxInlinePaste || text.split('\n', 5).length > 3 ? this.#storePaste(text) : text);
	}

	/** Only the `latest` piece is read, so that many pieces take linear time. */
	#storePaste(whole: string, latest = whole, earlierBreaks = 0): string {
		const breaks = earlierBreaks + latest.split('\n').length - 1;
		const lines = latest.endsWith('\n') ? breaks : breaks + 1;
		const chip = `[pasted #${this.#pastes.size + 1}, ${lines > 1 ? `${lines} lines` : `${whole.length} characters`}]`;
		this.#pastes.set(chip, whole);
		this.#lastPaste = {chip, breaks};
		return chip;
	}
}

/** Lets the user change `text` in their own editor. The terminal must have been handed over. */
export function editExternally(text: string, env: Environment): string {
	const editor = env.VISUAL || env.EDITOR || 'vi';
	const folder = mkdtempSync(path.join(tmpdir(), 'inkling-'));
	const file = path.join(folder, 'prompt.md');
	try {
		writeFileSync(file, text);
		// The variable is a command line, such as `code --wait`.
		const {status} = spawnSync('sh', ['-c', `${editor} "$0"`, file], {stdio: 'inherit', env});
		if (status !== 0)
			throw new Error(`The editor (${editor}) failed, so the prompt is unchanged; check VISUAL or EDITOR.`);
		return new TextDecoder().decode(readFileSync(file)).replaceAll('\r\n', '\n').trimEnd();
	} finally {
		removeSync(folder);
	}
}
