import {RequestError} from '@agentclientprotocol/sdk';
import {messageOf} from '../../protocol/errors.ts';

export const badRequest = (message: string) => RequestError.invalidParams(undefined, message);

/** The SDK would report any other error as "Internal error", and editors show only that. */
export function explained(error: unknown): RequestError {
	return error instanceof RequestError ? error : new RequestError(RequestError.internalError().code, messageOf(error));
}
