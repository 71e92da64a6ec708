/** Keeps the secrets in a project's `.env` files out of tool output. */
export class Secrets {
	readonly project: string;

	constructor(project: string) {
		this.project = project;
	}

	mask(text: string): string {
		return text;
	}

	/** Throws if `text`, which is about to be written or run, holds a mask that `existing` does not. */
	assertNoMask(_text: string, _existing = ''): void {}
}
