import fs from 'node:fs';
import path from 'node:path';
import {unlessMissing} from '../base/errors.ts';
import {newId} from '../base/messages.ts';
import {sha256} from '../base/text.ts';

/** Where some bytes are kept. `file` is relative to the project's store. */
export type BlobRef = {hash: string; size: number; file: string; offset: number};

/** From this size on, content has a file of its own, named by its hash, which every run shares. */
const ownFileSize = 64 * 1024;
const bufferLimit = 2 ** 20;

export function syncFile(file: string): void {
	// Windows cannot open a folder, and needs no such step for one.
	if (process.platform === 'win32' && fs.statSync(file).isDirectory()) return;
	const descriptor = fs.openSync(file, process.platform === 'win32' ? 'r+' : 'r');
	try {
		fs.fsyncSync(descriptor);
	} finally {
		fs.closeSync(descriptor);
	}
}

/** `undefined` if the bytes are missing or damaged. */
export function readBlob(store: string, {hash, size, file, offset}: BlobRef): Buffer | undefined {
	const descriptor = unlessMissing(() => fs.openSync(path.join(store, file), 'r'));
	if (descriptor === undefined) return undefined;
	try {
		const bytes = Buffer.alloc(size);
		fs.readSync(descriptor, bytes, 0, size, offset);
		return sha256(bytes) === hash ? bytes : undefined;
	} finally {
		fs.closeSync(descriptor);
	}
}

/** Adds content to one generation of a store. Small files go into a pack that no other instance writes. */
export class Blobs {
	readonly store: string;
	readonly generation: string;
	readonly #known = new Map<string, BlobRef>();
	#pack = {name: newId(), size: 0, synced: 0, written: 0, waiting: [] as Buffer[]};
	#hasNewFiles = false;

	constructor(store: string, generation: string) {
		this.store = store;
		this.generation = generation;
	}

	get folder(): string {
		return path.join(this.store, this.generation);
	}

	put(bytes: Buffer): BlobRef {
		const hash = sha256(bytes);
		const known = this.#known.get(hash);
		if (known) return known;
		const place = bytes.length < ownFileSize ? this.#append(bytes) : this.#writeAlone(hash, bytes);
		return this.remember({hash, size: bytes.length, ...place});
	}

	/** Lets `put` share a blob of this generation that is known to be intact. */
	remember(blob: BlobRef): BlobRef {
		this.#known.set(blob.hash, blob);
		return blob;
	}

	read(blob: BlobRef): Buffer | undefined {
		if (blob.file === this.#packFile) this.flush();
		const bytes = readBlob(this.store, blob);
		if (!bytes) this.#known.delete(blob.hash);
		return bytes;
	}

	/** Makes what was put outlive this process. */
	flush(): void {
		const pack = this.#pack;
		if (pack.waiting.length === 0) return;
		try {
			fs.appendFileSync(path.join(this.store, this.#packFile), Buffer.concat(pack.waiting), {mode: 0o600});
		} catch (error) {
			// After a short write no offset can be trusted, so the next blob starts a new pack.
			this.#pack = {name: newId(), size: 0, synced: 0, written: 0, waiting: []};
			this.#known.clear();
			throw error;
		}
		if (pack.written === 0) this.#hasNewFiles = true;
		pack.waiting = [];
		pack.written = pack.size;
	}

	/** Makes what was put outlive a power cut. */
	sync(): void {
		this.flush();
		if (this.#pack.synced < this.#pack.size) syncFile(path.join(this.store, this.#packFile));
		if (this.#hasNewFiles) syncFile(this.folder);
		this.#pack.synced = this.#pack.size;
		this.#hasNewFiles = false;
	}

	get #packFile(): string {
		return `${this.generation}/${this.#pack.name}.pack`;
	}

	#append(bytes: Buffer): Pick<BlobRef, 'file' | 'offset'> {
		const pack = this.#pack;
		const offset = pack.size;
		pack.waiting.push(bytes);
		pack.size += bytes.length;
		if (pack.size - pack.written > bufferLimit) this.flush();
		return {file: this.#packFile, offset};
	}

	#writeAlone(hash: string, bytes: Buffer): Pick<BlobRef, 'file' | 'offset'> {
		const file = `${this.generation}/${hash}.blob`;
		const target = path.join(this.store, file);
		if (fs.statSync(target, {throwIfNoEntry: false})?.size !== bytes.length) {
			const temporary = `${target}.${newId()}`;
			try {
				fs.writeFileSync(temporary, bytes, {mode: 0o600, flush: true});
				fs.renameSync(temporary, target);
			} catch (error) {
				fs.rmSync(temporary, {force: true});
				throw error;
			}
			this.#hasNewFiles = true;
		}
		return {file, offset: 0};
	}
}
