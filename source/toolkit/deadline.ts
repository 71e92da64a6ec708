/**
 * Gives `work` a signal that also fires at the time-out, and stops waiting when it does, even for a tool that
 * ignores its signal. A tool whose time-out is `Infinity` keeps its own time, and is trusted to wind up.
 */
export async function withDeadline<T>(
	seconds: number,
	outer: AbortSignal,
	work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
	if (seconds === Number.POSITIVE_INFINITY) return work(outer);
	const controller = new AbortController();
	const interrupt = () => controller.abort(outer.reason);
	const timer = setTimeout(
		() => controller.abort(new Error(`Timed out after ${seconds} s.`)),
		Math.min(seconds * 1000, 2 ** 31 - 1),
	);
	outer.addEventListener('abort', interrupt);
	try {
		return await new Promise((resolve, reject) => {
			controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
			work(controller.signal).then(resolve, reject);
		});
	} finally {
		clearTimeout(timer);
		outer.removeEventListener('abort', interrupt);
	}
}
