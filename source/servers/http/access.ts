import {randomBytes, timingSafeEqual} from 'node:crypto';
import type {IncomingHttpHeaders} from 'node:http';
import {UsageError} from '../../protocol/errors.ts';
import {sha256} from '../../protocol/hash.ts';
import type {Environment} from '../../settings/folders.ts';
import {Rejection} from './rejection.ts';

export const tokenVariable = 'INKLING_SERVE_TOKEN';

// Any port, since a tunnel or a container may forward another one.
const loopback = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

export function accessToken(env: Environment): {token: string; isGenerated: boolean} {
	const given = env[tokenVariable]?.trim();
	if (given && /[^!-~]/.test(given))
		throw new UsageError(`${tokenVariable} must be printable ASCII without spaces, or no header could carry it.`);
	return {token: given || randomBytes(24).toString('hex'), isGenerated: !given};
}

/** Digests have one length, so the time taken says nothing of the token's either. */
const isSame = (one: string, other: string) => timingSafeEqual(Buffer.from(sha256(one)), Buffer.from(sha256(other)));

/** A web page can reach a loopback port too, but its browser then names another site in `Host` or `Origin`. */
export function assertAccess({host = '', origin, authorization = ''}: IncomingHttpHeaders, token: string): void {
	if (!loopback.test(host)) throw new Rejection(403, 'The Host header must name localhost or 127.0.0.1.');
	if (origin !== undefined && !loopback.test(origin.replace(/^https?:\/\//i, '')))
		throw new Rejection(403, 'Requests from other sites are refused; the Origin header must name this machine.');
	const offered = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
	if (offered && isSame(offered, token)) return;
	const message = offered ? 'The token is wrong.' : 'Send the token in a header: Authorization: Bearer TOKEN.';
	throw new Rejection(401, message, {'www-authenticate': 'Bearer'});
}
