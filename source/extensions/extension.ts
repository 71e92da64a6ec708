import type {Permissions} from '../permissions/permissions.ts';
import type {Claim} from '../permissions/trust.ts';
import type {Events} from '../protocol/events.ts';
import type {Settings} from '../settings/settings.ts';
import type {ToolRegistry} from '../toolkit/registry.ts';
import type {Workspace} from '../workspace/workspace.ts';

/** What an extension may add to. */
export type Host = {
	settings: Settings;
	events: Events;
	registry: ToolRegistry;
	permissions: Permissions;
	workspace: Workspace;
	prompts: Map<string, PromptCommand>;
};

/** Something found in the user's or the project's files. Finding it runs nothing; `activate` may. */
export type Extension = {
	/** Present when it has to wait for the user's trust. */
	claim?: Claim;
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
