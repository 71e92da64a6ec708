import {createHash} from 'node:crypto';
import {type FileHandle, open} from 'node:fs/promises';
import type {IncomingMessage} from 'node:http';
import path from 'node:path';
import fs from 'fs-extra';
import * as z from 'zod/mini';
import {InklingError, UsageError, unlessMissing} from '../../base/errors.ts';
import type {Listener} from '../../base/events.ts';
import {send, textOf} from '../../base/http.ts';
import {parseOrUndefined} from '../../base/json.ts';
import {megabytes, sha256} from '../../base/text.ts';
import type {Environment} from '../../settings/settings.ts';
import {describeNetworkError, ModelError} from '../failures.ts';
import {withRetries} from '../request.ts';

type HubFile = {path: string; size: number; sha256?: string};

const listing = z.array(
	z.object({path: z.string(), size: z.optional(z.number()), lfs: z.optional(z.object({oid: z.string()}))}),
);

const maxRedirects = 10;
const maxPages = 20;

/** One model's repository on Hugging Face, or on the mirror that `HF_ENDPOINT` names. */
export class Repository {
	readonly #name: string;
	readonly #hub: URL;
	readonly #token?: string;

	constructor(name: string, env: Environment) {
		const endpoint = `${(env.HF_ENDPOINT?.trim() || 'https://huggingface.co').replace(/\/+$/, '')}/`;
		if (!/^https?:/i.test(endpoint) || !URL.canParse(endpoint))
			throw new UsageError('HF_ENDPOINT must be an http or https address.');
		this.#name = name;
		this.#hub = new URL(endpoint);
		this.#token = env.HF_TOKEN?.trim();
	}

	get host(): string {
		return this.#hub.host;
	}

	async list(signal: AbortSignal): Promise<HubFile[]> {
		const files: HubFile[] = [];
		let next: string | undefined = `api/models/${this.#name}/tree/main?recursive=true`;
		for (let page = 0; next && page < maxPages; page++) {
			const response = await this.#get(next, signal);
			const entries = listing.safeParse(parseOrUndefined(await textOf(response))).data;
			if (!entries)
				throw new InklingError(`${this.host} did not answer with the files of ${this.#name}`, 'check HF_ENDPOINT');
			files.push(...entries.map(({path, size = 0, lfs}) => ({path, size, sha256: lfs?.oid})));
			next = /<([^>]+)>;\s*rel="next"/.exec(String(response.headers.link))?.[1];
		}
		return files;
	}

	/** The file from byte `start` on if the status is 206, and otherwise all of it. */
	read({path}: HubFile, start: number, signal: AbortSignal): Promise<IncomingMessage> {
		const address = `${this.#name}/resolve/main/${path.split('/').map(encodeURIComponent).join('/')}`;
		return this.#get(address, signal, start > 0 ? {range: `bytes=${start}-`} : {});
	}

	async #get(address: string, signal: AbortSignal, extra: Record<string, string> = {}): Promise<IncomingMessage> {
		let url = new URL(address, this.#hub);
		for (let redirects = 0; redirects <= maxRedirects; redirects++) {
			const headers: Record<string, string> = {'user-agent': 'inkling', ...extra};
			// Weights come from a storage host, which must not see the token.
			if (this.#token && url.origin === this.#hub.origin) headers.authorization = `Bearer ${this.#token}`;
			const response = await send(url.href, {headers, signal}).catch(error => {
				const {cause, isRetryable} = describeNetworkError(error);
				const kind = isRetryable ? 'retryable' : 'fatal';
				throw new ModelError(kind, `Cannot reach ${url.host} to download ${this.#name} (${cause}).`);
			});
			const {statusCode: status = 0, headers: answered} = response;
			if (status < 300) return response;
			response.destroy();
			if (status >= 400 || !answered.location) throw this.#refusal(url, status);
			url = new URL(answered.location, url);
		}
		throw new Error(`${this.host} redirects the download of ${this.#name} without end.`);
	}

	#refusal({host}: URL, status: number): Error {
		// The hub answers alike for a repository that is private and one that does not exist.
		if ([401, 403, 404].includes(status)) {
			return new UsageError(
				`${host} does not give out ${this.#name} (HTTP ${status})`,
				'check the name, and for a private or gated model set HF_TOKEN to a token with access',
			);
		}
		const kind = status === 429 || status >= 500 ? 'retryable' : 'fatal';
		return new ModelError(kind, `${host} answered HTTP ${status} for ${this.#name}.`);
	}
}

export function requireSpace(folder: string, bytes: number): void {
	const {bavail, bsize} = fs.statfsSync(folder);
	if (bavail * bsize >= bytes) return;
	throw new InklingError(
		`The download needs ${megabytes(bytes)} in ${folder}, where ${megabytes(bavail * bsize)} are free`,
		'make room, or point XDG_DATA_HOME at another disk',
	);
}

type Transfer = {repository: Repository; file: HubFile; target: string};

type Report = (done: number) => void;

const progressEveryMs = 200;

/** Named for the content, so that the start of one version is never joined to the end of another. */
const partialPath = ({file, target}: Transfer) =>
	`${target}.${sha256(`${file.sha256} ${file.size}`).slice(0, 12)}.part`;

export function bytesLeft(transfer: Transfer): number {
	const have = fs.statSync(partialPath(transfer), {throwIfNoEntry: false})?.size ?? 0;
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

async function hashFile(handle: FileHandle, report: Report, signal: AbortSignal): Promise<string> {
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
	const [partial, name] = [partialPath(transfer), path.basename(target)];
	fs.ensureDirSync(path.dirname(target));
	const handle = await open(partial, fs.constants.O_RDWR | fs.constants.O_CREAT);
	try {
		const report = progress(`Downloading ${name}`, file.size, emit);
		await withRetries(() => fetchRest(transfer, handle, report, signal), signal, emit);
		if (
			file.sha256 &&
			file.sha256 !== (await hashFile(handle, progress(`Verifying ${name}`, file.size, emit), signal))
		) {
			fs.removeSync(partial);
			throw new InklingError(
				`${name} arrived damaged (its SHA-256 is not the listed one) and was removed`,
				'try again',
			);
		}
		await handle.sync();
		// Another Inkling may have finished it first.
		unlessMissing(() => fs.renameSync(partial, target));
	} finally {
		await handle.close();
	}
}
