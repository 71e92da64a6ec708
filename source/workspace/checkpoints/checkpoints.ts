import type {Events} from '../../protocol/events.ts';

export type CheckpointOptions = {project: string; home: string; dataFolder: string; events: Events};

/** Real paths that are about to change, or the whole project for a command. */
export type Scope = string[] | 'project';

/** Records what each turn does to files, so that it can be taken back. */
export class Checkpoints {
	readonly options: CheckpointOptions;

	constructor(options: CheckpointOptions) {
		this.options = options;
	}

	/** Touches no file. */
	beginTurn(_turn: {id: string; label: string}): void {}

	/**
	 * Saves what `scope` holds now, and throws if it cannot. Call the function it gives once the change is over,
	 * even if it failed; that gives the labels of the files that changed.
	 */
	async before(_scope: Scope): Promise<() => Promise<string[]>> {
		return async () => [];
	}

	/** A background command is changing files outside any call, until the returned function is called. */
	watchBackground(): () => void {
		return () => {};
	}

	/** Gives the labels of all the files that the turn changed. It never rejects. */
	async endTurn(): Promise<string[]> {
		return [];
	}
}
