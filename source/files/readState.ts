import {readFileSync, statSync} from 'node:fs';
import {unlessMissing} from '../base/errors.ts';
import type {FileRead, Message} from '../base/messages.ts';
import {sha256} from '../base/text.ts';
import type {Location} from './location.ts';

const hashLimit = 4 * 2 ** 20;

/** Changes whenever the file's content does. Large files go by their size and times instead of being read. */
export function readFingerprint(file: string): string | undefined {
	const stats = unlessMissing(() => statSync(file));
	if (!stats) return undefined;
	if (!stats.isFile() || stats.size > hashLimit) return `${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
	return sha256(readFileSync(file)).slice(0, 20);
}

/** What the model has seen of each file, so that it never overwrites something it has not. */
export class ReadState {
	#byPath = new Map<string, FileRead>();

	restore(messages: readonly Message[]): void {
		const seen = messages.flatMap(message => (message.role === 'tool' && message.saw ? [message.saw] : []));
		this.#byPath = new Map(seen.map(fileRead => [fileRead.path, fileRead]));
	}

	/** Pages add up to the whole file when they are read in order. */
	read(path: string, fingerprint: string, page: {first: number; last: number; reachesEnd: boolean}): FileRead {
		const earlier = this.#byPath.get(path);
		const known = earlier?.fingerprint === fingerprint ? earlier : {throughLine: 0, whole: false};
		const joins = page.first <= known.throughLine + 1;
		const throughLine = joins ? Math.max(known.throughLine, page.last) : known.throughLine;
		return this.#keep({path, fingerprint, throughLine, whole: known.whole || (joins && page.reachesEnd)});
	}

	/** After the model's own change. An edit to a file that it never read shows it nothing. */
	wrote(path: string, whole: boolean): FileRead | undefined {
		const earlier = this.#byPath.get(path);
		if (!whole && !earlier) return undefined;
		return this.#keep({
			path,
			fingerprint: readFingerprint(path) ?? '',
			throughLine: 0,
			whole: whole || !!earlier?.whole,
		});
	}

	/** The result that showed it was cut short on its way to the model. */
	markPartial(fileRead: FileRead): FileRead {
		return this.#keep({...fileRead, throughLine: 0, whole: false});
	}

	assertCurrent({real, label}: Location): void {
		const seen = this.#byPath.get(real);
		const now = seen && readFingerprint(real);
		if (now && now !== seen.fingerprint) {
			throw new Error(`${label} has changed since you last saw it. Read it again, then make your change.`);
		}
	}

	assertWhole({real, label}: Location): void {
		if (this.#byPath.get(real)?.whole === false) {
			throw new Error(`You have seen only a part of ${label}. Use edit_file, or read the rest before replacing it.`);
		}
	}

	#keep(fileRead: FileRead): FileRead {
		this.#byPath.set(fileRead.path, fileRead);
		return fileRead;
	}
}
