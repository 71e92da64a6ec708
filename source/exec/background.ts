import {setTimeout as sleep} from 'node:timers/promises';
import {endNotes, withNotes} from '../../tools/commandResult.ts';
import {messageOf} from '../base/errors.ts';
import type {ToolContext, ToolOutput} from '../toolkit/tool.ts';
import type {Workspace} from '../toolkit/workspace.ts';
import {copyLimit, OutputBuffer} from './output.ts';
import type {ProcessEnd} from './process.ts';
import {roomForOutput, shellProgram, streamProgram} from './program.ts';

const runningLimit = 16;
const pollMs = 100;
const started = new WeakMap<Workspace, BackgroundCommand[]>();

/** A conversation's background commands. An id is a place in this list, counted from 1. */
export function backgroundCommands(workspace: Workspace): BackgroundCommand[] {
	const commands = started.get(workspace) ?? [];
	started.set(workspace, commands);
	return commands;
}

/** For a conversation that ends while the process lives on. */
export async function endBackgroundCommands(workspace: Workspace): Promise<void> {
	await Promise.all(
		backgroundCommands(workspace)
			.splice(0)
			.map(command => command.stop()),
	);
}

/** A command that runs on between calls and turns, until it ends, is stopped, or Inkling exits. */
export class BackgroundCommand {
	readonly id: number;
	end?: ProcessEnd;
	readonly #command: string;
	readonly #confined: boolean;
	readonly #stopper = new AbortController();
	readonly #finished: Promise<void>;
	#unread = new OutputBuffer(copyLimit);

	constructor(command: string, {workspace, sandbox}: ToolContext, timeoutSeconds?: number) {
		const commands = backgroundCommands(workspace);
		if (commands.filter(each => !each.end).length >= runningLimit)
			throw new Error(`${runningLimit} background commands are running. Stop one with check_command first.`);
		const program = shellProgram(command, workspace);
		this.id = commands.push(this);
		this.#confined = sandbox !== undefined;
		this.#command = command;
		const unwatch = workspace.checkpoints.watchBackground();
		const add = (text: string) => this.#unread.add(text);
		const context = {workspace, sandbox, signal: this.#stopper.signal};
		this.#finished = streamProgram(program, {timeoutSeconds, background: true}, context, add)
			.catch(error => {
				add(messageOf(error));
				return {exitCode: null, timedOut: false, leftovers: false};
			})
			.then(end => {
				this.end = end;
				unwatch();
			});
	}

	async stop(): Promise<void> {
		this.#stopper.abort();
		await this.#finished;
	}

	/** Returns soon after there is new output, or the command ends, and at the latest after `ms`. */
	async waitForNews(ms: number, signal: AbortSignal): Promise<void> {
		const deadline = Date.now() + ms;
		while (!this.end && this.#unread.length === 0 && !signal.aborted && Date.now() < deadline) await sleep(pollMs);
		// The rest of a burst, or the exit after it, saves the model another call.
		if (!this.end && !signal.aborted) await Promise.race([this.#finished, sleep(3 * pollMs)]);
	}

	/** Its state, and the output since the last report. */
	report({workspace, limit}: ToolContext): ToolOutput {
		const output = workspace.outputs.present(this.#unread, roomForOutput(limit));
		this.#unread = new OutputBuffer(copyLimit);
		const {end, id} = this;
		if (!end) return withNotes(output, [`Running in the background, id ${id}. Use check_command.`], {waiting: true});
		const failed = end.exitCode !== 0 && !this.#stopper.signal.aborted;
		return withNotes(output, endNotes(this.#command, {...end, output}, this.#confined), {failed});
	}
}
