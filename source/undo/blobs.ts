import {createHash} from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import {unlessMissing} from '../base/errors.ts';
import {newId} from '../base/messages.ts';
import {sha256} from '../base/text.ts';

/**
 * Where some bytes are kept. `file` is relative to the project's store. Large content is in `pieces`, given by their
 * hashes, and `file` is then their folder.
 */
export type BlobRef = {hash: string; size: number; file: string; offset: number; pieces?: string[]};

/** From this size on, content has a file of its own, named by its hash, which every run shares. */
const ownFileSize = 2 ** 20;
/** A log that grows, or a database written in place, costs only the pieces that changed. */
const pieceSize = 4 * 2 ** 20;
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

/** Fewer bytes than asked for, if the file ends first. */
function readPart(descriptor: number, offset: number, size: number): Buffer {
	const bytes = Buffer.allocUnsafe(size);
	let filled = 0;
	for (let got = 1; got > 0 && filled < size; filled += got)
		got = fs.readSync(descriptor, bytes, filled, size - filled, offset + filled);
	return filled === size ? bytes : bytes.subarray(0, filled);
}

export function piecesOf(blob: BlobRef): BlobRef[] {
	const pieces = blob.pieces?.map((hash, index) => {
		const size = Math.max(0, Math.min(pieceSize, blob.size - index * pieceSize));
		return {hash, size, file: `${blob.file}/${hash}.blob`, offset: 0};
	});
	return pieces ?? [blob];
}

function readPiece(store: string, {hash, size, file, offset}: BlobRef): Buffer | undefined {
	const descriptor = unlessMissing(() => fs.openSync(path.join(store, file), 'r'));
	if (descriptor === undefined) return undefined;
	try {
		const bytes = readPart(descriptor, offset, size);
		return sha256(bytes) === hash ? bytes : undefined;
	} finally {
		fs.closeSync(descriptor);
	}
}

/** `undefined` if the bytes are missing or damaged. */
export function readBlob(store: string, blob: BlobRef): Buffer | undefined {
	const pieces = piecesOf(blob).map(piece => readPiece(store, piece));
	if (!pieces.every(piece => piece !== undefined)) return undefined;
	return pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
}

type Pack = {file: string; size: number; synced: number; written: number; waiting: Buffer[]};

/** Adds content to one generation of a store. Small files go into a pack that no other instance writes. */
export class Blobs {
	readonly store: string;
	readonly generation: string;
	readonly #known = new Map<string, BlobRef>();
	#pack: Pack;
	#hasNewFiles = false;

	constructor(store: string, generation: string) {
		this.store = store;
		this.generation = generation;
		this.#pack = this.#newPack();
	}

	get folder(): string {
		return path.join(this.store, this.generation);
	}

	put(bytes: Buffer): BlobRef {
		const hash = sha256(bytes);
		const known = this.#known.get(hash);
		if (known) return known;
		const {file, offset} = bytes.length < ownFileSize ? this.#append(bytes) : this.#writeAlone(hash, bytes);
		return this.remember({hash, size: bytes.length, file, offset});
	}

	/** Saves the first `size` bytes of an open file, holding no more than a piece in memory. */
	putFile(descriptor: number, size: number): BlobRef {
		if (size <= pieceSize) return this.put(readPart(descriptor, 0, size));
		const whole = createHash('sha256');
		const pieces: string[] = [];
		let saved = 0;
		while (saved < size && saved === pieces.length * pieceSize) {
			const bytes = readPart(descriptor, saved, Math.min(pieceSize, size - saved));
			whole.update(bytes);
			pieces.push(this.#putPiece(bytes));
			saved += bytes.length;
		}
		return {hash: whole.digest('hex'), size: saved, file: this.generation, offset: 0, pieces};
	}

	/** Checks a blob, and makes sure that this generation has it. `undefined` if it is missing or damaged. */
	adopt(blob: BlobRef): BlobRef | undefined {
		if (!blob.pieces) {
			const bytes = this.read(blob);
			return bytes && (blob.file.startsWith(this.generation) ? this.remember(blob) : this.put(bytes));
		}
		for (const piece of piecesOf(blob)) {
			const bytes = this.read(piece);
			if (!bytes) return undefined;
			this.#writeAlone(piece.hash, bytes);
		}
		return {...blob, file: this.generation};
	}

	/** Lets `put` share a blob of this generation that is known to be intact. */
	remember(blob: BlobRef): BlobRef {
		this.#known.set(blob.hash, blob);
		return blob;
	}

	read(blob: BlobRef): Buffer | undefined {
		if (blob.file === this.#pack.file && blob.offset + blob.size >= this.#pack.written) this.flush();
		const bytes = readBlob(this.store, blob);
		if (!bytes) this.#known.delete(blob.hash);
		return bytes;
	}

	/** Makes what was put outlive this process. */
	flush(): void {
		const pack = this.#pack;
		if (pack.waiting.length === 0) return;
		try {
			fs.appendFileSync(path.join(this.store, this.#pack.file), Buffer.concat(pack.waiting), {mode: 0o600});
		} catch (error) {
			// After a short write no offset can be trusted, so the next blob starts a new pack.
			this.#pack = this.#newPack();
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
		if (this.#pack.synced < this.#pack.size) syncFile(path.join(this.store, this.#pack.file));
		if (this.#hasNewFiles) syncFile(this.folder);
		this.#pack.synced = this.#pack.size;
		this.#hasNewFiles = false;
	}

	#newPack(): Pack {
		return {file: `${this.generation}/${newId()}.pack`, size: 0, synced: 0, written: 0, waiting: []};
	}

	#putPiece(bytes: Buffer): string {
		const hash = sha256(bytes);
		this.#writeAlone(hash, bytes);
		return hash;
	}

	#append(bytes: Buffer): Pick<BlobRef, 'file' | 'offset'> {
		const pack = this.#pack;
		const offset = pack.size;
		pack.waiting.push(bytes);
		pack.size += bytes.length;
		if (pack.size - pack.written > bufferLimit) this.flush();
		return {file: this.#pack.file, offset};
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
