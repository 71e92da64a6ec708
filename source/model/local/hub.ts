import type {IncomingMessage} from 'node:http';
import * as z from 'zod/mini';
import {codeOf, messageOf, UsageError} from '../../protocol/errors.ts';
import {send, textOf} from '../../protocol/http.ts';
import {parseOrUndefined} from '../../protocol/json.ts';
import {oneLine} from '../../protocol/text.ts';
import type {Environment} from '../../settings/folders.ts';
import {ModelError} from '../failures.ts';

export type HubFile = {path: string; size: number; sha256?: string};

const listing = z.array(
	z.object({path: z.string(), size: z.optional(z.number()), lfs: z.optional(z.object({oid: z.string()}))}),
);

const mostRedirects = 10;
const mostPages = 20;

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
		for (let page = 0; next && page < mostPages; page++) {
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
		for (let redirects = 0; redirects <= mostRedirects; redirects++) {
			const headers: Record<string, string> = {'user-agent': 'inkling', ...extra};
			// Weights come from a storage host, which must not see the token.
			if (this.#token && url.origin === this.#hub.origin) headers.authorization = `Bearer ${this.#token}`;
			const response = await send(url.href, {headers, signal}).catch(error => {
				const kind = ['ECONNRESET', 'ETIMEDOUT'].includes(codeOf(error) ?? '') ? 'passing' : 'final';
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
		const kind = status === 429 || status >= 500 ? 'passing' : 'final';
		return new ModelError(kind, `${host} answered HTTP ${status} for ${this.#name}.`);
	}
}
