/** What is wrong in a tool folder, and where. */
export class Problem extends Error {
	constructor(label: string, line: number | undefined, cause: string) {
		super(`${label}${line ? `:${line}` : ''}: ${cause}`);
	}
}
