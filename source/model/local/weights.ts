import fs from 'node:fs';
import type {IncomingMessage} from 'node:http';
import path from 'node:path';
import * as z from 'zod/mini';
import {codeOf, messageOf, UsageError, unlessMissing} from '../../base/errors.ts';
import type {Listener} from '../../base/events.ts';
import {send, textOf} from '../../base/http.ts';
import {parseOrUndefined} from '../../base/json.ts';
import {isWithin, withSlashes} from '../../base/paths.ts';
import {megabytes, oneLine} from '../../base/text.ts';
import type {Environment, Settings} from '../../settings/settings.ts';
import {ModelError} from '../failures.ts';
import {withRetries} from '../request.ts';
import {bytesLeft, download, requireSpace} from './download.ts';

/** What `-m local` runs. Cheap to import: a set-up screen shows it before anything is chosen. */
export const defaultLocalModel = {
	name: 'Qwen3 4B Instruct',
	source: 'unsloth/Qwen3-4B-Instruct-2507-GGUF:Qwen3-4B-Instruct-2507-Q4_K_M.gguf',
	/** The weights and the engine together. */
	downloadSize: '2.5 GB',
};

export type HubFile = {path: string; size: number; sha256?: string};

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
			if (!entries) throw new Error(`${this.host} did not answer with the files of ${this.#name}; check HF_ENDPOINT.`);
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
				const kind = ['ECONNRESET', 'ETIMEDOUT'].includes(codeOf(error) ?? '') ? 'retryable' : 'final';
				const cause = oneLine(messageOf(error) || String(codeOf(error)));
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
				`${host} does not give out ${this.#name} (HTTP ${status}); check the name, and for a private or gated model set HF_TOKEN to a token with access.`,
			);
		}
		const kind = status === 429 || status >= 500 ? 'retryable' : 'final';
		return new ModelError(kind, `${host} answered HTTP ${status} for ${this.#name}.`);
	}
}

/** A model's GGUF file, or the first of its parts. It is there once `missing`, if any, has been fetched. */
export type Weights = {file: string; missing?: {description: string; fetch(): Promise<void>}};

const hubName = /^(?:(?:https:\/\/)?(?:hf|huggingface)\.co\/)?(\w[\w.-]*\/\w[\w.-]*)(?::(.+))?$/;
const gguf = /\.gguf$/i;
const partSuffix = /-\d{5}-of-(\d{5})(?=\.gguf$)/i;
const preferredQuantizations = ['Q4_K_M', 'Q4_K_S', 'Q4_0', 'Q5_K_M', 'Q6_K', 'Q8_0'];

function startsAsGguf(file: string): boolean {
	const [descriptor, start] = [fs.openSync(file, 'r'), Buffer.alloc(4)];
	fs.readSync(descriptor, start);
	fs.closeSync(descriptor);
	return start.toString() === 'GGUF';
}

function ownFile(spec: string, {project, folders}: Settings): string {
	const given = spec.startsWith('~/') ? path.join(folders.home, spec.slice(2)) : path.resolve(project, spec);
	// In `local/home/me/a.gguf`, the one slash does for both.
	const file = [given, path.resolve('/', spec)].find(file => unlessMissing(() => fs.statSync(file))?.isFile());
	if (!file) {
		throw new UsageError(
			`There is no file ${given}; after local/, give the path of a GGUF file, or a Hugging Face name as owner/repository.`,
		);
	}
	if (!startsAsGguf(file)) throw new UsageError(`${file} is not a GGUF file.`);
	return file;
}

/** Each whole model among `paths`, as its parts in order. Projectors and calibration data are no models. */
function modelsAmong(paths: string[]): Map<string, string[]> {
	const models = new Map<string, string[]>();
	for (const file of paths.filter(file => gguf.test(file) && !/mmproj|imatrix[^/-]*$/i.test(file)).sort()) {
		const name = file.replace(partSuffix, '');
		models.set(name, [...(models.get(name) ?? []), file]);
	}
	return new Map([...models].filter(([, parts]) => parts.length === Number(partSuffix.exec(parts[0] ?? '')?.[1] ?? 1)));
}

function choose(models: Map<string, string[]>, wanted?: string): string[] | undefined {
	const words = (text: string) => `-${text.replace(partSuffix, '').toLowerCase().replace(/[./]/g, '-')}-`;
	const names = [...models.keys()].sort((a, b) => a.length - b.length);
	const find = (choice: string) => names.find(name => words(name).includes(words(choice)));
	const only = names.length === 1 ? names[0] : undefined;
	return models.get((wanted ? find(wanted) : (preferredQuantizations.map(find).find(Boolean) ?? only)) ?? '');
}

function noSuchModel(name: string, names: string[], wanted?: string): UsageError {
	if (names.length === 0)
		return new UsageError(`${name} has no GGUF files; name a repository that has, often one that ends in -GGUF.`);
	const problem = wanted ? `has no ${wanted}` : 'has several models';
	return new UsageError(`${name} ${problem}; after a colon, name one of: ${oneLine(names.join(', '), 1500)}`);
}

/** Works out what `spec` means and what is left to download. A model that is already here needs no network. */
export async function findWeights(
	spec: string,
	settings: Settings,
	signal: AbortSignal,
	emit: Listener,
): Promise<Weights> {
	const [, name, wanted] = hubName.exec(spec || defaultLocalModel.source) ?? [];
	if (!name || gguf.test(name)) return {file: ownFile(spec, settings)};
	const folder = path.join(settings.folders.data, 'models', name.toLowerCase());
	const saved = unlessMissing(() => fs.readdirSync(folder, {recursive: true, encoding: 'utf8'})) ?? [];
	const [here] = choose(modelsAmong(saved.map(withSlashes)), wanted) ?? [];
	if (here) return {file: path.join(folder, here)};

	const repository = new Repository(name, settings.env);
	const listed = await withRetries(() => repository.list(signal), signal, emit);
	const files = listed.filter(file => isWithin(folder, path.join(folder, file.path)));
	const models = modelsAmong(files.map(file => file.path));
	const parts = choose(models, wanted);
	if (!parts?.[0]) throw noSuchModel(name, [...models.keys()], wanted);
	const all = files.filter(file => parts.includes(file.path));
	const transfers = all
		.map(file => ({repository, file, target: path.join(folder, file.path)}))
		.filter(({target}) => !fs.existsSync(target));
	const total = all.reduce((sum, file) => sum + file.size, 0);
	const left = transfers.reduce((sum, transfer) => sum + bytesLeft(transfer), 0);
	fs.mkdirSync(folder, {recursive: true, mode: 0o700});
	requireSpace(folder, left);
	const size = left < total ? `the last ${megabytes(left)} of ${megabytes(total)}` : megabytes(total);
	return {
		file: path.join(folder, parts[0]),
		missing: {
			description: `${parts[0]} (${size}, from ${repository.host})`,
			async fetch() {
				for (const transfer of transfers) await download(transfer, signal, emit);
			},
		},
	};
}
