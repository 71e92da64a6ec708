import {once} from 'node:events';
import {type AddressInfo, createServer} from 'node:net';
import {setTimeout as sleep} from 'node:timers/promises';
import type {Child} from './programs.ts';

export const HOST = '127.0.0.1';
const STARTUP_TIMEOUT_MS = 180_000;

/** Fails on a taken port, where a stranger could answer the health check. Port 0 picks a free one. */
export async function checkPort(port: number): Promise<number> {
	const probe = createServer().listen(port, HOST);
	await once(probe, 'listening');
	const address = probe.address() as AddressInfo;
	await once(probe.close(), 'close');
	return address.port;
}

/** Waits for `url` to answer, and stops the server if it never does. */
export async function waitUntilHealthy(server: Child, url: string): Promise<void> {
	let failure: Error | undefined;
	void server.exited.then(error => {
		failure = error ?? new Error(`The server ended before ${url} answered.`);
	});
	const deadline = Date.now() + STARTUP_TIMEOUT_MS;
	while (Date.now() < deadline) {
		if (failure) throw failure;
		const response = await fetch(url, {signal: AbortSignal.timeout(2000)}).catch(() => undefined);
		await response?.body?.cancel();
		if (response?.ok) return;
		await sleep(200);
	}
	await server.stop();
	throw new Error(`${url} did not answer within ${STARTUP_TIMEOUT_MS / 1000} s.`);
}
