import {constants} from 'node:os';

export function wholeNumber(flag: string, text: string, max: number): number {
	if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
	throw new Error(`${flag} takes a whole number up to ${max}, got "${text}".`);
}

export function runCommand(main: () => Promise<void>): void {
	// Dying of a signal would skip the exit handlers that end child programs.
	for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
		process.once(signal, () => process.exit(128 + constants.signals[signal]));
	}

	main().catch((error: Error) => {
		console.error(error.cause instanceof Error ? `${error.message}: ${error.cause.message}` : error.message);
		process.exitCode = 1;
	});
}
