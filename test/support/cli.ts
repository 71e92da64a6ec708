import {onTestFinished} from 'vitest';
import {pointAt, startCli} from '../harness/cli.ts';
import {scratch} from './scratch.ts';
import {scriptedServer} from './server.ts';

export {cliPath} from '../harness/cli.ts';

export const runCli = (args, folder, options) => startCli(onTestFinished, args, folder, options);

/** A scratch project whose environment points at a scripted model. `run` starts the built CLI in it. */
export async function setUp(replies = [], files = {}, routes = {}) {
	const server = await scriptedServer(replies, routes);
	const folder = scratch(files);
	pointAt(folder, server.url);
	return {...folder, server, run: (args, options) => runCli(args, folder, options)};
}
