import {once} from 'node:events';
import {createServer, type IncomingMessage, type ServerResponse, STATUS_CODES} from 'node:http';
import type {AddressInfo} from 'node:net';
import type {Duplex} from 'node:stream';
import type {Assistant} from '../../assistant/assistant.ts';
import {codeOf, messageOf, UsageError} from '../../protocol/errors.ts';
import {isCalledOff} from '../line.ts';
import {assertAccess} from './access.ts';
import {readPrompt} from './prompt.ts';
import {Rejection} from './rejection.ts';
import {type Reply, Turns} from './turns.ts';

const address = '127.0.0.1';
const route = '/api/v1/tools';
const contentType = 'application/json; charset=utf-8';

function queryOf({url = '', method}: IncomingMessage): URLSearchParams {
	const [path = ''] = url.split('?', 1);
	if (path.replace(/\/$/, '') !== route) throw new Rejection(404, `There is only POST ${route}.`);
	if (method !== 'POST') throw new Rejection(405, `${route} takes only POST.`, {allow: 'POST'});
	return new URLSearchParams(url.slice(path.length));
}

function send(response: ServerResponse, {status, body}: Reply, headers = {}): void {
	response.writeHead(status, {'content-type': contentType, ...headers});
	response.end(`${JSON.stringify(body)}\n`);
}

function rejectionOf(error: unknown): Rejection {
	if (error instanceof Rejection) return error;
	return isCalledOff(error) ? new Rejection(503, 'Inkling is stopping.') : new Rejection(500, messageOf(error));
}

async function answer(request: IncomingMessage, response: ServerResponse, turns: Turns, token: string): Promise<void> {
	const hangUp = new AbortController();
	response.once('close', () => hangUp.abort());
	try {
		assertAccess(request.headers, token);
		send(response, await turns.run(await readPrompt(request, queryOf(request)), hangUp.signal));
	} catch (error) {
		const {status, message, headers} = rejectionOf(error);
		// A client that cannot finish sending may never read why.
		request.resume();
		send(response, {status, body: {success: false, error: message}}, headers);
	}
}

/** Node refuses these before there is a request, and would give no reason. */
function refuseUnreadable(error: Error, socket: Duplex): void {
	const [status, message] =
		codeOf(error) === 'HPE_HEADER_OVERFLOW'
			? [431, 'The address and headers are too long; send a long prompt in the body.']
			: [400, `The request cannot be read (${error.message}). Text in the address must be percent-encoded.`];
	const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ncontent-type: ${contentType}\r\nconnection: close`;
	socket.end(`${head}\r\n\r\n${JSON.stringify({success: false, error: message})}\n`, () => socket.destroy());
}

/** Serves the assistant's project on loopback. */
export async function listen(
	assistant: Assistant,
	{port, token}: {port: number; token: string},
): Promise<{url: string; close(): Promise<void>}> {
	const turns = new Turns(assistant);
	const server = createServer((request, response) => void answer(request, response, turns, token));
	server.on('clientError', refuseUnreadable);
	await once(server.listen(port, address), 'listening').catch(error => {
		const cause = codeOf(error) === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${messageOf(error)})`;
		throw new UsageError(`Port ${port} ${cause}; choose another with --port.`);
	});
	// Now, so that what is wrong with the set-up is said at the start.
	await assistant.ready();
	return {
		url: `http://${address}:${(server.address() as AddressInfo).port}${route}`,
		async close() {
			server.close();
			await turns.stop();
			// The last replies are written by then.
			await new Promise(setImmediate);
			server.closeAllConnections();
		},
	};
}
