/** Bad flags or settings: the user has to change something before a turn can run. */
export class UsageError extends Error {}

/** The step limit was reached, or the model is going round in circles. */
export class LimitError extends Error {}

export function messageOf(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
	return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Runs a file operation, giving `undefined` when its path does not exist. */
export function unlessMissing<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch (error) {
		if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
		throw error;
	}
}
