import {once} from 'node:events';
import type {Assistant} from '../assistant/assistant.ts';
import {narrator} from '../protocol/narrator.ts';
import {accessToken, tokenVariable} from '../servers/http/access.ts';
import {listen} from '../servers/http/server.ts';
import {print, printError} from './streams.ts';

const defaultPort = 16395;

/** Serves until it is interrupted. */
export async function runServe(assistant: Assistant, port = defaultPort): Promise<number> {
	const interrupted = once(process, 'SIGINT');
	const {token, isGenerated} = accessToken(assistant.settings.env);
	assistant.events.subscribe(narrator(printError));
	const server = await listen(assistant, {port, token});
	print(`Listening on ${server.url}\nToken: ${isGenerated ? token : `the one in ${tokenVariable}`}\n`);
	await interrupted;
	await server.close();
	return 130;
}
