import {constants} from 'node:os';
import {setTimeout as sleep} from 'node:timers/promises';

type Closable = {close(): Promise<unknown>};

/** Long enough to stop a command and look through a very large project. After it, the turn counts as crashed. */
const patienceMs = 15_000;

const open: Closable[] = [];
let leaving: Promise<never> | undefined;

export function closeBeforeExit(closable: Closable): void {
	open.push(closable);
}

export const isLeaving = (): boolean => leaving !== undefined;

/**
 * Ends the turn as Ctrl+C does, so that nothing done later is taken for its work, and exits. The first code stands.
 * Leaving through `process.exit` runs the handlers that restore the terminal and end child processes.
 */
export function leave(exitCode: number): Promise<never> {
	leaving ??= Promise.race([Promise.allSettled(open.map(async each => each.close())), sleep(patienceMs)]).then(() =>
		process.exit(exitCode),
	);
	return leaving;
}

export function leaveOn(signal: 'SIGINT' | 'SIGTERM' | 'SIGHUP'): void {
	process.on(signal, () => leave(128 + constants.signals[signal]));
}
