import type {Permissions} from '../permissions/permissions.ts';
import type {Claim} from '../permissions/trust.ts';
import type {Events} from '../protocol/events.ts';
import type {Prompt} from '../protocol/messages.ts';
import type {Settings} from '../settings/settings.ts';
import type {Executor} from '../toolkit/executor.ts';
import type {CallInterceptor} from '../toolkit/interceptor.ts';
import type {ToolRegistry} from '../toolkit/registry.ts';
import type {ToolDefinition} from '../toolkit/tool.ts';
import type {Workspace} from '../workspace/workspace.ts';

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
