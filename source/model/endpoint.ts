import {UsageError} from '../base/errors.ts';
import type {WireFormat} from '../settings/schema.ts';
import type {Settings} from '../settings/settings.ts';
import {type Provider, providers, type Quirks} from './providers.ts';

export class KeyError extends UsageError {}

/** There is no key, no address and no running server: the user has to choose a way. */
export class NotConfigured extends KeyError {}

/** Where requests go, and in what form. */
export type Endpoint = {
	/** Absent for a base URL that the user gave. */
	providerId?: string;
	/** Also set for a base URL that is a known provider's. */
	provider?: Provider;
	baseUrl: string;
	query?: Record<string, string>;
	/** Empty until one is chosen. */
	model: string;
	key?: string;
	/** Absent for an address that no variable's key is sent to. */
	keyVariable?: string;
	wire: WireFormat;
	/** Its own copy, which grows with what the server refuses. */
	quirks: Quirks;
	/** The longest answer that the model can give, in tokens. */
	outputLimit?: number;
};

export const hostOf = (endpoint: Endpoint) => new URL(endpoint.baseUrl).host;

export const nameOf = (endpoint: Endpoint) => `${endpoint.providerId ?? hostOf(endpoint)}/${endpoint.model}`;

export function keyHeaders({key, query}: Endpoint): Record<string, string> {
	if (!key) return {};
	// Azure's dated addresses take a Bearer value for a sign-in token.
	return query?.['api-version'] ? {'api-key': key} : {Authorization: `Bearer ${key}`};
}

function checkedKey(given: string | undefined, source: string): string | undefined {
	const key = given?.trim() || undefined;
	if (key && /[^\x20-\x7e]/.test(key)) {
		throw new KeyError(
			`${source} has a character that no key has, such as a line break or a curly quote`,
			'copy it again',
		);
	}
	return key;
}

function parseAddress(address: string): URL {
	if (/^https?:\/\//i.test(address.trim()) && URL.canParse(address)) return new URL(address);
	throw new UsageError(`"${address}" is not a base URL`, 'give one like http://localhost:8080/v1');
}

/** People paste the whole address of a request, too. */
function splitBaseUrl(url: URL): Pick<Endpoint, 'baseUrl' | 'query'> {
	const baseUrl = url.href.replace(/[?#].*/, '').replace(/(\/chat\/completions|\/responses|\/messages)?\/?$/, '');
	return {baseUrl, query: url.search ? Object.fromEntries(url.searchParams) : undefined};
}

/** Every form that Azure's portal shows leads to the resource's undated API. */
function azureAddress(url: URL): Pick<Endpoint, 'baseUrl' | 'model'> {
	const prefix = url.pathname.replace(/\/(openai|api\/projects)(\/.*)?$|\/$/, '');
	return {baseUrl: `${url.origin}${prefix}/openai/v1`, model: /\/deployments\/([^/]+)/.exec(url.pathname)?.[1] ?? ''};
}

/** A local server's variable may hold as little as a host or a port, as in `OLLAMA_HOST=0.0.0.0`. */
function localAddress(address: string, usual: string): URL {
	const bare = !address.includes('://');
	const url = parseAddress(bare ? `http://${address.replace(/^:/, 'localhost:')}` : address);
	if (bare && !/:\d+(\/|$)/.test(address)) url.port = new URL(usual).port;
	if (url.hostname === '0.0.0.0') url.hostname = '127.0.0.1';
	if (url.pathname === '/') url.pathname = '/v1';
	return url;
}

export function hasKey(id: string, {env, keys}: Settings): boolean {
	return Boolean(env[providers[id]?.keyVariable ?? '']?.trim() || keys[id]?.trim());
}

/** A named provider's endpoints: one, or each place where a local server may be. */
export function providerEndpoints(id: string, settings: Settings): [Endpoint, ...Endpoint[]] {
	const provider = Object.hasOwn(providers, id) ? providers[id] : undefined;
	if (!provider)
		throw new UsageError(`There is no provider "${id}"`, `choose from ${Object.keys(providers).join(', ')}`);
	const {title, keyVariable, addressVariable = '', local, baseUrls} = provider;
	const own = settings.providers?.[id];
	const key =
		checkedKey(settings.env[keyVariable], keyVariable) ?? checkedKey(settings.keys[id], `The saved key for ${title}`);
	if (!key && !local)
		throw new NotConfigured(`${title} needs a key`, `set ${keyVariable}, or run inkling in a terminal to save one`);
	const given = settings.env[addressVariable]?.trim() || own?.baseUrl;
	const [first, ...others] = (given ? [given] : baseUrls).map((address): Endpoint => {
		const url = local ? localAddress(address, baseUrls[0] ?? '') : parseAddress(address);
		const place = id === 'azure' ? azureAddress(url) : {...splitBaseUrl(url), model: ''};
		return {
			...place,
			providerId: id,
			provider,
			key,
			keyVariable,
			wire: own?.wire ?? provider.wire,
			quirks: {...provider.quirks},
		};
	});
	if (!first) throw new UsageError(`${title} needs your resource's address`, `set ${addressVariable}`);
	return [first, ...others];
}

/** OpenAI's key is for OpenAI, and for the server that was set beside it. */
function takesOpenaiKey(url: URL, {OPENAI_BASE_URL = ''}: Settings['env']): boolean {
	const addresses = [...(providers.openai?.baseUrls ?? []), OPENAI_BASE_URL];
	return addresses.some(address => URL.canParse(address) && new URL(address).origin === url.origin);
}

function keyForAddress(url: URL, {apiKey, apiKeyEnv, env}: Settings): Pick<Endpoint, 'key' | 'keyVariable'> {
	if (apiKeyEnv) {
		const key = checkedKey(env[apiKeyEnv], apiKeyEnv);
		if (!key)
			throw new KeyError(`The variable ${apiKeyEnv} holds no key`, 'set it, or name another with --api-key-env');
		return {key, keyVariable: apiKeyEnv};
	}
	const saved = checkedKey(apiKey, 'The saved key');
	if (saved || !takesOpenaiKey(url, env)) return {key: saved};
	return {key: checkedKey(env.OPENAI_API_KEY, 'OPENAI_API_KEY'), keyVariable: 'OPENAI_API_KEY'};
}

/** A base URL that the user gave. */
export function addressEndpoint(address: string, settings: Settings): Endpoint {
	const {wire = 'chat', model = ''} = settings;
	const url = parseAddress(address);
	const provider = Object.values(providers).find(
		({local, baseUrls}) => !local && baseUrls.some(known => new URL(known).host === url.host),
	);
	return {...splitBaseUrl(url), ...keyForAddress(url, settings), provider, model, wire, quirks: {...provider?.quirks}};
}
