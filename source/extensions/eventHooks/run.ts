import * as z from 'zod/mini';
import {messageOf} from '../../base/errors.ts';
import {isRecord, parseOrUndefined} from '../../base/json.ts';
import {clip, oneLine} from '../../base/text.ts';
import {validate} from '../../base/validate.ts';
import {OutputBuffer} from '../../exec/output.ts';
import {runProcess} from '../../exec/process.ts';
import {programEnvironment, shellProgram} from '../../exec/program.ts';
import type {Mode} from '../../settings/schema.ts';
import type {PluginContext} from '../extension.ts';
import type {Hook} from './config.ts';

/** What one hook said. */
export type Reply = {
	/** Why it blocks. */
	block?: string;
	/** Why the whole turn must end. */
	stop?: string;
	context?: string;
	permission?: 'allow' | 'ask';
	reason?: string;
	updatedInput?: Record<string, unknown>;
};

const outputLimit = 2 ** 22;
const textLimit = 10_000;

const familiarModes: Record<Mode, string> = {
	plan: 'plan',
	ask: 'default',
	edit: 'acceptEdits',
	auto: 'auto',
	full: 'bypassPermissions',
};

const text = z.nullish(z.string());

const answer = z.object({
	continue: z.nullish(z.boolean()),
	stopReason: text,
	systemMessage: text,
	decision: text,
	reason: text,
	hookSpecificOutput: z.nullish(
		z.object({
			permissionDecision: text,
			permissionDecisionReason: text,
			updatedInput: z.nullish(z.record(z.string(), z.unknown())),
			additionalContext: text,
		}),
	),
});

export const hookVariables = ({workspace: {project}}: PluginContext) => ({
	CLAUDE_PROJECT_DIR: project,
	INKLING_PROJECT_DIR: project,
});

function replyOf({event}: Hook, stdout: string, {events, workspace}: PluginContext): Reply {
	const safe = (words?: string | null) =>
		words?.trim() ? clip(workspace.secrets.mask(words.trim()), textLimit) : undefined;
	const json = parseOrUndefined(stdout.trim());
	if (!isRecord(json)) {
		if (/^\s*\{\s*"/.test(stdout)) throw new Error('its output is not valid JSON');
		return event === 'UserPromptSubmit' || event === 'SessionStart' ? {context: safe(stdout)} : {};
	}
	const {hookSpecificOutput: specific, ...given} = validate(answer, json);
	const message = safe(given.systemMessage);
	if (message) events.inform(message);
	const decisions = [specific?.permissionDecision, given.decision].map(word => word?.toLowerCase());
	const decided = (...words: string[]) => words.some(word => decisions.includes(word));
	const reason = safe(specific?.permissionDecisionReason) ?? safe(given.reason);
	return {
		block: decided('deny', 'block') ? (reason ?? 'it gave no reason') : undefined,
		stop: given.continue === false ? (safe(given.stopReason) ?? 'it gave no reason') : undefined,
		context: safe(specific?.additionalContext),
		permission: decided('ask') ? 'ask' : decided('allow', 'approve') ? 'allow' : undefined,
		reason,
		updatedInput: specific?.updatedInput ?? undefined,
	};
}

/** Runs a hook as the user, outside the sandbox. One that fails is reported, and has no say. */
export async function runHook(
	hook: Hook,
	fields: object,
	context: PluginContext,
	signal?: AbortSignal,
): Promise<Reply> {
	const {workspace, history, permissions, events} = context;
	const input = {
		session_id: history.conversation.id,
		transcript_path: history.conversation.file,
		cwd: workspace.project,
		permission_mode: familiarModes[permissions.mode],
		hook_event_name: hook.event,
		...fields,
	};
	const output = {stdout: new OutputBuffer(outputLimit), stderr: new OutputBuffer(textLimit)};
	try {
		const {exitCode, timedOut} = await runProcess(shellProgram(hook.command, workspace, 'eachStream'), {
			cwd: workspace.project,
			env: {...programEnvironment(workspace.env), PWD: workspace.project, ...hookVariables(context)},
			input: `${JSON.stringify(input)}\n`,
			signal,
			timeoutSeconds: hook.timeoutSeconds,
			sparesLeftovers: true,
			onOutput: (piece, stream) => output[stream].add(piece),
		});
		if (timedOut) throw new Error(`it timed out after ${hook.timeoutSeconds} s`);
		if (exitCode === 0) return replyOf(hook, String(output.stdout), context);
		const complaint = workspace.secrets.mask(String(output.stderr).trim());
		if (exitCode === 2) return {block: complaint || 'it gave no reason'};
		throw new Error(`exit code ${exitCode}${complaint && `: ${complaint}`}`);
	} catch (error) {
		if (!signal?.aborted)
			events.warn(`The ${hook.event} hook ${oneLine(hook.command, 60)} failed (${oneLine(messageOf(error), 300)}).`);
		return {};
	}
}
