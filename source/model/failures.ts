import {codeOf, messageOf} from '../protocol/errors.ts';
import {isRecord, parseOrUndefined} from '../protocol/json.ts';
import {oneLine} from '../protocol/text.ts';
import type {Endpoint} from './endpoint.ts';

/** `passing` is worth a retry. The others that are not `final` each have their own cure. */
export type FailureKind = 'passing' | 'overflow' | 'no_tools' | 'final';

export class ModelError extends Error {
	readonly kind: FailureKind;
	retryAfterMs?: number;
	/** For an overflow: the window, if the server named it. */
	window?: number;

	constructor(kind: FailureKind, message: string) {
		super(message);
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

const hopeless = /insufficient_quota|PerDay|tokens per minute.*reduce your message|invalid_request_error/i;

export const hostOf = (endpoint: Endpoint) => new URL(endpoint.baseUrl).host;

/** `status` is absent for an error that arrives inside a stream. */
export function serverFailure(
	endpoint: Endpoint,
	body: unknown,
	status?: number,
	headers?: Pick<Headers, 'get'>,
): ModelError {
	const raw = JSON.stringify(body) ?? '';
	const sentence = oneLine(
		describe(body).replace(/<[^>]*>/g, tag => (/^\s*</.test(String(body)) ? ' ' : tag)),
		400,
	);
	const said = (endpoint.key ? sentence.replaceAll(endpoint.key, '[key]') : sentence).replace(/\.$/, '');
	const cause = `${[status && `HTTP ${status}`, said].filter(Boolean).join(': ')}`;
	const host = hostOf(endpoint);
	const code = status ?? Number(/"code":(\d{3})\b/.exec(raw)?.[1] ?? 500);
	if (code === 401 || code === 403) {
		const problem = endpoint.key ? 'refused the key' : 'needs a key';
		return new ModelError('final', `${host} ${problem} (${cause}); set ${endpoint.keyVariable} to a valid one.`);
	}
	if (code === 404) {
		return new ModelError(
			'final',
			`${host} has no such model or path (${cause}); check --model, and that --base-url ends in the API's path, often /v1.`,
		);
	}
	if (code >= 300 && code < 400) {
		return new ModelError(
			'final',
			`${host} redirects to ${headers?.get('location')}; if you trust that address, give it as --base-url.`,
		);
	}
	const window = /maximum context length is (\d+)/.exec(raw)?.[1];
	if (window)
		return Object.assign(new ModelError('overflow', `The conversation does not fit (${cause}).`), {
			window: Number(window),
		});
	const passing = ([408, 409, 429].includes(code) || code >= 500) && !hopeless.test(raw);
	const error = new ModelError(passing ? 'passing' : 'final', `${host} answered with an error (${cause}).`);
	error.retryAfterMs = retryDelay(headers, raw);
	return error;
}

const passingCodes = new Set(['ECONNRESET', 'EPIPE', 'ETIMEDOUT', 'EAI_AGAIN', 'ERR_STREAM_PREMATURE_CLOSE']);

export function connectionFailure(endpoint: Endpoint, error: unknown): ModelError {
	const code = codeOf(error);
	const cause = code === 'ECONNREFUSED' ? 'connection refused' : oneLine(messageOf(error) || String(code));
	if (passingCodes.has(code ?? ''))
		return new ModelError('passing', `The connection to ${hostOf(endpoint)} broke (${cause}).`);
	return new ModelError(
		'final',
		`Cannot reach ${hostOf(endpoint)} (${cause}); start the server, or check --base-url and your network.`,
	);
}

export function endedEarly(endpoint: Endpoint): ModelError {
	return new ModelError('passing', `The answer from ${hostOf(endpoint)} ended early.`);
}
