import type {IncomingMessage} from 'node:http';
import * as z from 'zod/mini';
import {messageOf} from '../../protocol/errors.ts';
import {megabytes} from '../../protocol/text.ts';
import {validate} from '../../protocol/validate.ts';
import {Rejection} from './rejection.ts';

const bodyLimit = 4 * 2 ** 20;

// Strict, so that nobody believes a field such as `mode` was heeded.
const bodyShape = z.strictObject({q: z.optional(z.string()), prompt: z.optional(z.string())});

function assertFits(size: number): void {
	if (size > bodyLimit) throw new Rejection(413, `The body is over the limit of ${megabytes(bodyLimit)}.`);
}

async function readBody(request: IncomingMessage): Promise<Buffer> {
	assertFits(Number(request.headers['content-length'] ?? 0));
	const pieces: Buffer[] = [];
	let size = 0;
	// The connection has to outlive a refusal, to carry it.
	for await (const piece of request.iterator({destroyOnReturn: false})) {
		size += piece.length;
		assertFits(size);
		pieces.push(piece);
	}
	return Buffer.concat(pieces);
}

function promptsIn(body: Buffer): string[] {
	try {
		const text = new TextDecoder('utf-8', {fatal: true}).decode(body);
		return text.trim() ? Object.values(validate(bodyShape, JSON.parse(text))) : [];
	} catch (error) {
		throw new Rejection(400, `The body must be JSON such as {"q": "your prompt"} (${messageOf(error)}).`);
	}
}

export async function readPrompt(request: IncomingMessage, query: URLSearchParams): Promise<string> {
	const [prompt, ...others] = [...query.getAll('q'), ...promptsIn(await readBody(request))];
	if (others.length > 0) throw new Rejection(400, 'There is more than one prompt; give it in q or in the body, once.');
	if (!prompt?.trim())
		throw new Rejection(400, 'There is no prompt; give it as ?q=, or in a body such as {"q": "..."}.');
	return prompt;
}
