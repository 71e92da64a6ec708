import {createHash} from 'node:crypto';
import fs, {statfsSync} from 'node:fs';
import {type FileHandle, open} from 'node:fs/promises';
import path from 'node:path';
import {unlessMissing} from '../../base/errors.ts';
import type {Listener} from '../../base/events.ts';
import {megabytes, sha256} from '../../base/text.ts';
import {ModelError} from '../failures.ts';
import {withRetries} from '../request.ts';
import type {HubFile, Repository} from './weights.ts';

export function requireSpace(folder: string, bytes: number): void {
	const {bavail, bsize} = statfsSync(folder);
	if (bavail * bsize >= bytes) return;
	throw new Error(
		`The download needs ${megabytes(bytes)} in ${folder}, where ${megabytes(bavail * bsize)} are free; make room, or point XDG_DATA_HOME at another disk.`,
	);
}

export type Transfer = {repository: Repository; file: HubFile; target: string};

type Report = (done: number) => void;

const progressEveryMs = 200;

/** Named for the content, so that the start of one version is never joined to the end of another. */
const partialOf = ({file, target}: Transfer) => `${target}.${sha256(`${file.sha256} ${file.size}`).slice(0, 12)}.part`;

export function bytesLeft(transfer: Transfer): number {
	const have = fs.statSync(partialOf(transfer), {throwIfNoEntry: false})?.size ?? 0;
	return Math.max(0, transfer.file.size - have);
}

function progress(label: string, total: number, emit: Listener): Report {
	let last = 0;
	return done => {
		if (done < total && Date.now() - last < progressEveryMs) return;
		last = Date.now();
		emit({type: 'progress', label, done, total});
	};
}

/** Each piece is written at its own offset, so two Inklings that fetch one file write the same bytes, and need no lock. */
async function fetchRest({repository, file}: Transfer, handle: FileHandle, report: Report, signal: AbortSignal) {
	const {size: have} = await handle.stat();
	if (have >= file.size) return;
	const response = await repository.read(file, have, signal);
	let position = response.statusCode === 206 ? have : 0;
	try {
		for await (const piece of response as AsyncIterable<Buffer>) {
			if (position + piece.length > file.size)
				throw new Error(`${repository.host} sent more of ${file.path} than it had listed.`);
			for (let offset = 0; offset < piece.length; )
				offset += fs.writeSync(handle.fd, piece, offset, piece.length - offset, position + offset);
			position += piece.length;
			report(position);
		}
	} catch (error) {
		if (error !== response.errored) throw error;
	}
	if (position < file.size)
		throw new ModelError('retryable', `The download of ${file.path} broke off, and can resume.`);
}

async function hashOf(handle: FileHandle, report: Report, signal: AbortSignal): Promise<string> {
	const hash = createHash('sha256');
	const buffer = Buffer.allocUnsafe(2 ** 22);
	for (let position = 0; ; ) {
		signal.throwIfAborted();
		const {bytesRead} = await handle.read({buffer, position});
		if (bytesRead === 0) return hash.digest('hex');
		hash.update(buffer.subarray(0, bytesRead));
		position += bytesRead;
		report(position);
	}
}

/** Goes on from where an earlier try stopped. The file gets its name only once it is whole and verified. */
export async function download(transfer: Transfer, signal: AbortSignal, emit: Listener): Promise<void> {
	const {file, target} = transfer;
	if (fs.existsSync(target)) return;
	const [partial, name] = [partialOf(transfer), path.basename(target)];
	fs.mkdirSync(path.dirname(target), {recursive: true});
	const handle = await open(partial, fs.constants.O_RDWR | fs.constants.O_CREAT);
	try {
		const report = progress(`Downloading ${name}`, file.size, emit);
		await withRetries(() => fetchRest(transfer, handle, report, signal), signal, emit);
		if (file.sha256 && file.sha256 !== (await hashOf(handle, progress(`Verifying ${name}`, file.size, emit), signal))) {
			fs.rmSync(partial, {force: true});
			throw new Error(`${name} arrived damaged (its SHA-256 is not the listed one) and was removed; try again.`);
		}
		await handle.sync();
		// Another Inkling may have finished it first.
		unlessMissing(() => fs.renameSync(partial, target));
	} finally {
		await handle.close();
	}
}
