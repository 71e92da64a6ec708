import {codeOf, messageOf} from '../base/errors.ts';
import {isRecord, parseOrUndefined} from '../base/json.ts';
import {oneLine} from '../base/text.ts';
import type {Endpoint} from './endpoint.ts';

/** `passing` is worth a retry. The others that are not `final` each have their own cure. */
export type FailureKind = 'retryable' | 'overflow' | 'no_tools' | 'final';

export class ModelError extends Error {
	readonly kind: FailureKind;
	retryAfterMs?: number;
	/** For an overflow: the window, if the server named it. */
	window?: number;
	/** Set when it is not the model or the request that is at fault. */
	fault?: 'key' | 'server';
	/** The HTTP status. An error inside a stream has none. */
	status?: number;
	/** The error's body, as JSON. */
	body?: string;

	constructor(kind: FailureKind, message: string, fault?: ModelError['fault']) {
		super(message);
		this.fault = fault;
		this.kind = kind;
	}
}

/** Finds the sentence in any of the shapes that error bodies take. */
function describe(body: unknown): string {
	if (Array.isArray(body)) return body.map(describe).join('; ');
	if (!isRecord(body)) return String(body ?? '');
	if (isRecord(body.metadata) && typeof body.metadata.raw === 'string') {
		return describe(parseOrUndefined(body.metadata.raw) ?? body.metadata.raw);
	}
	if (Array.isArray(body.loc)) return `${body.loc.join('.')}: ${body.msg}`;
	const inner = body.error ?? body.message ?? body.detail;
	return inner ? describe(inner) : JSON.stringify(body);
}

function retryDelay(headers: Pick<Headers, 'get'> | undefined, body: string): number | undefined {
	const after = headers?.get('retry-after') ?? '';
	const delays = [
		Number(headers?.get('retry-after-ms')),
		/^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
		Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
	];
	return delays.find(delay => delay > 0);
}

const hopeless = /insufficient_quota|PerDay|invalid_request_error|invalid_prompt|Jinja Exception/i;
const rateLimit = /rate.?limit|tokens per min/i;

const refusesTools =
	/does not support tools|tool calling`? is not supported|support tool use|tool choice requires --enable|tools param requires|Unsupported param: tools|only supports single tool-calls|\b(tools|tool use|function calling)\W+(is |are )?(not |un)(supported|enabled)/i;

const overflows =
	/context_length_exceeded|exceed_context_size|request_too_large|maximum (context|prompt) length|(exceeds?|exceeded|(long|great)er than) (the )?(model's |available |max )?context|exceed the configured limit|(prompt|input) (is )?too long|input token count.*exceeds|reduce the length of the messages|context size has been exceeded|context length of only|exceeded model token limit|context window exceeds limit/i;

const windowPatterns = [
	/"n_ctx":(\d+)/,
	/(?:maximum (?:context|prompt) length is|configured limit of|context length of only|model token limit:) (\d+)/,
	/(?:tokens allowed|context size|context length) \((\d+)/,
	/(\d+) maximum/,
];

export const hostOf = (endpoint: Endpoint) => new URL(endpoint.baseUrl).host;

export function overflow(cause: string, window?: number): ModelError {
	return Object.assign(
		new ModelError(
			'overflow',
			`The conversation does not fit the model's window (${cause}); send less, or give the model a larger window.`,
		),
		{
			window,
		},
	);
}

function classify(endpoint: Endpoint, code: number, raw: string, cause: string, location?: string | null): ModelError {
	const host = hostOf(endpoint);
	const final = (message: string, fault?: ModelError['fault']) => new ModelError('final', `${host} ${message}.`, fault);
	if (refusesTools.test(raw))
		return new ModelError('no_tools', `${host} does not take tools for this model (${cause}).`);
	if (
		code === 401 ||
		/API key not valid|valid API key|Incorrect API key/i.test(raw) ||
		(code === 403 && !endpoint.key)
	) {
		return final(
			`${endpoint.key ? 'refused the key' : 'needs a key'} (${cause}); set ${endpoint.keyVariable} to a valid one`,
			'key',
		);
	}
	if (code === 403)
		return final(`refused the request (${cause}); check ${endpoint.keyVariable} and what it may use`, 'key');
	if (code === 402 || /insufficient_quota/.test(raw))
		return final(`wants payment (${cause}); add credit, or choose another model`, 'key');
	if (code === 404) {
		const address = endpoint.providerId ? '' : ", and that --base-url ends in the API's path, often /v1";
		return final(`has no such model or path (${cause}); check --model${address}`);
	}
	if (code >= 300 && code < 400)
		return final(`redirects to ${location}; if you trust that address, give it as --base-url`, 'server');
	if (code === 407)
		return final(`is behind a proxy that refused (${cause}); check HTTPS_PROXY and its password`, 'server');
	const [, allowed, requested] = /Limit (\d+), Requested (\d+)/.exec(raw) ?? [];
	if (Number(requested) > Number(allowed)) {
		return final(
			`allows fewer tokens a minute than this request has (${cause}); raise the limit, or give --context-window ${allowed}`,
		);
	}
	if (code !== 429 && !rateLimit.test(raw) && (overflows.test(raw) || code === 413 || (code === 400 && !raw))) {
		const window = windowPatterns.map(pattern => Number(pattern.exec(raw)?.[1])).find(size => size > 0);
		return overflow(cause, window);
	}
	const passing = ([408, 409, 429].includes(code) || code >= 500) && !hopeless.test(raw);
	return new ModelError(
		passing ? 'retryable' : 'final',
		`${host} answered with an error (${cause}).`,
		passing ? 'server' : undefined,
	);
}

/** `status` is absent for an error that arrives inside a stream. */
export function serverFailure(
	endpoint: Endpoint,
	body: unknown,
	status?: number,
	headers?: Pick<Headers, 'get'>,
): ModelError {
	const raw = body ? JSON.stringify(body) : '';
	const isPage = typeof body === 'string' && /^\s*</.test(body);
	const sentence = isPage ? body.replace(/(<[^<>]*>\s*)+/g, ' ') : describe(body);
	const said = oneLine(endpoint.key ? sentence.replaceAll(endpoint.key, '[key]') : sentence, 400).replace(/\.$/, '');
	const cause = [status && `HTTP ${status}`, said].filter(Boolean).join(': ');
	const code = status ?? Number(/"(?:code|status_code)":"?([45]\d\d)\b/.exec(raw)?.[1] ?? 500);
	const error = classify(endpoint, code, raw, cause, headers?.get('location'));
	return Object.assign(error, {status, body: raw, retryAfterMs: retryDelay(headers, raw)});
}

export function declined(endpoint: Endpoint, reason: string): ModelError {
	return new ModelError(
		'final',
		`${hostOf(endpoint)} stopped the answer (${reason}); reword the request, or choose another model.`,
	);
}

const passingCodes = new Set(['ECONNRESET', 'EPIPE', 'ETIMEDOUT', 'EAI_AGAIN', 'ERR_STREAM_PREMATURE_CLOSE']);

export function connectionFailure(endpoint: Endpoint, error: unknown): ModelError {
	const code = codeOf(error);
	const cause = code === 'ECONNREFUSED' ? 'connection refused' : oneLine(messageOf(error) || String(code));
	if (passingCodes.has(code ?? ''))
		return new ModelError('retryable', `The connection to ${hostOf(endpoint)} broke (${cause}).`, 'server');
	return new ModelError(
		'final',
		`Cannot reach ${hostOf(endpoint)} (${cause}); start the server, or check its address and your network.`,
		'server',
	);
}

export function endedEarly(endpoint: Endpoint): ModelError {
	return new ModelError('retryable', `The answer from ${hostOf(endpoint)} ended early.`, 'server');
}
