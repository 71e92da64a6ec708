import type {ChatEvent, Receipt} from '../protocol/events.ts';
import type {CommandRun} from '../protocol/messages.ts';

/** Keeps Inkling's own account of a turn, whatever the model says of it. */
export class Ledger {
	readonly checks: CommandRun[] = [];
	readonly #files = new Set<string>();
	#commands: CommandRun[] = [];

	get hasChanges(): boolean {
		return this.#files.size > 0;
	}

	record(event: ChatEvent): void {
		if (event.type !== 'tool_result') return;
		const {changed = [], ran} = event.message;
		for (const file of changed) this.#files.add(file);
		if (changed.length > 0) this.#commands = [];
		if (ran) this.#commands.push(ran);
	}

	/** `also` are changes that no call reported, such as a background command's. */
	receipt(also: string[]): Receipt | undefined {
		const files = [...new Set([...this.#files, ...also])];
		return files.length > 0 ? {files, commands: this.#commands, checks: this.checks} : undefined;
	}
}
