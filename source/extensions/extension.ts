import {existsSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import type {Events} from '../base/events.ts';
import type {Prompt} from '../base/messages.ts';
import {isWithin, withSlashes} from '../base/paths.ts';
import {projectFolders} from '../files/location.ts';
import type {Permissions} from '../permissions/permissions.ts';
import type {TrustRequest} from '../permissions/trust.ts';
import type {Settings} from '../settings/settings.ts';
import type {Executor} from '../toolkit/executor.ts';
import type {CallInterceptor} from '../toolkit/plugin.ts';
import type {ToolRegistry} from '../toolkit/registry.ts';
import type {ToolDefinition} from '../toolkit/tool.ts';
import type {Workspace} from '../toolkit/workspace.ts';

/** What an extension may add to. */
export type Host = {
	settings: Settings;
	events: Events;
	registry: ToolRegistry;
	permissions: Permissions;
	workspace: Workspace;
	prompts: Map<string, PromptCommand>;
	/** Paragraphs of the system prompt. */
	instructions: string[];
	participants: Participant[];
	/** Lists that the terminal shows of each kind of set-up that is present, as terms and their meanings. */
	reports: Partial<Record<'instructions' | 'skills' | 'hooks' | 'mcp', () => Array<[string, string]>>>;
	executor: Executor;
	history: {conversation: {id: string; file: string}; openedBy: 'startup' | 'resume' | 'clear'};
};

/** Something found in the user's or the project's files. Finding it runs nothing; `activate` may. */
export type Extension = {
	/** Present when it has to wait for the user's trust. */
	claim?: TrustRequest;
	activate(): void | Promise<void>;
};

/** Looks for one kind of extension. It must cost next to nothing when there is none. */
export type Finder = (host: Host) => Promise<Extension[]>;

/** A slash command that stands for a prompt, in every front end. Its name is in lower case. */
export type PromptCommand = {
	name: string;
	description: string;
	expand(argument: string, signal: AbortSignal): Promise<string>;
};

/** Has a say in a conversation, at the points that it cares about. */
export type Participant = CallInterceptor & {
	/** Before each prompt is taken, steering ones too. May add to it, or throw to refuse it. */
	admit?(prompt: Prompt, signal: AbortSignal): Promise<Prompt>;
	/** The model has finished. Gives a reason to send it back to work, if there is one. */
	review?(signal: AbortSignal): Promise<string | undefined>;
	beforeCompacting?(trigger: 'auto' | 'manual', signal: AbortSignal): Promise<void>;
	/** Before each request. Narrows, or adds to, the tools that the model is offered. */
	offer?(tools: ToolDefinition[], window: number | undefined): ToolDefinition[] | Promise<ToolDefinition[]>;
	/** The assistant is closing. It must be quick. */
	close?(): Promise<void>;
};

/** A file or folder of set-up. A project's has a `boundary`, which nothing that it pulls in may leave. */
export type Origin = {path: string; boundary?: string};

/** The folders called `name` in Inkling's own places and in those of `others`, such as `.claude`. The last wins. */
export function foldersCalled(name: string, others: string[], {permissions: {places}, settings}: Host): Origin[] {
	const own = [...others.map(other => path.join(places.home, other, name)), path.join(settings.folders.config, name)];
	const folders = projectFolders(places);
	const inProject = folders.flatMap(folder => [...others, '.inkling'].map(other => path.join(folder, other, name)));
	return [
		...own.map(folder => ({path: folder})),
		...inProject.filter(folder => !own.includes(folder)).map(folder => ({path: folder, boundary: folders[0]})),
	].filter(origin => existsSync(origin.path));
}

export function labelFor({path: file, boundary}: Origin, {permissions: {places}}: Host): string {
	if (boundary) return withSlashes(path.relative(places.project, file));
	return isWithin(places.home, file) ? `~/${withSlashes(path.relative(places.home, file))}` : file;
}

export function warnOf(origin: Origin, error: unknown, host: Host): undefined {
	host.events.warn(`Skipped ${labelFor(origin, host)}: ${messageOf(error).replace(/\.$/, '')}.`);
}

const maxCharacters = 100_000;

/**
 * Keeps a paragraph of the system prompt up to date. `write` runs before each request, and is told how many characters
 * make about a quarter of the window.
 */
export function addParagraph({instructions, participants}: Host, write: (room: number) => string): void {
	const index = instructions.push(write(maxCharacters)) - 1;
	participants.push({
		offer(tools, window = maxCharacters) {
			instructions[index] = write(Math.min(window, maxCharacters));
			return tools;
		},
	});
}
