import * as z from 'zod/mini';
import {messageOf} from '../../base/errors.ts';
import {isRecord} from '../../base/json.ts';
import {shellWord} from '../../base/text.ts';
import {validate} from '../../base/validate.ts';
import {parseRule, type Rule} from '../../permissions/rules.ts';
import type {Origin} from '../../settings/files.ts';
import {labelFor, type PluginContext} from '../extension.ts';

const hookEvents = [
	'PreToolUse',
	'PostToolUse',
	'UserPromptSubmit',
	'Stop',
	'SessionStart',
	'SessionEnd',
	'PreCompact',
	'Notification',
] as const;

export type HookEvent = (typeof hookEvents)[number];

export type Hook = {
	event: HookEvent;
	/** Such as `PreToolUse(Bash)`. */
	title: string;
	matches(name: string): boolean;
	/** Narrows a tool event to the calls that this rule describes. */
	condition?: Rule;
	command: string;
	timeoutSeconds: number;
	/** Nothing waits for it, so it has no say. */
	isAsync: boolean;
	origin: Origin;
};

const defaultSeconds = 600;

const group = z.object({matcher: z.nullish(z.string()), hooks: z.array(z.unknown())});

const handler = z.object({
	type: z.optional(z.string().check(z.regex(/^\s*command\s*$/i, 'only "command" hooks are supported'))),
	command: z.string().check(z.trim(), z.minLength(1, 'must not be empty')),
	args: z.optional(z.array(z.string())),
	timeout: z.nullish(z.coerce.number().check(z.positive('must be a number of seconds above 0'))),
	async: z.optional(z.boolean()),
	if: z.optional(z.string()),
});

/** Plain names match whole, so that `Edit` does not catch `mcp__wiki__EditPage`. */
function matcherOf(matcher: string): Hook['matches'] {
	if (matcher === '' || matcher === '*') return () => true;
	if (/^[\w|, -]+$/.test(matcher)) {
		const names = matcher.toLowerCase().split(/[|, ]+/);
		// The name of an MCP server covers its tools.
		return name => names.some(each => `${name.toLowerCase()}__`.startsWith(`${each}__`));
	}
	const pattern = new RegExp(matcher);
	return name => pattern.test(name);
}

/** The hooks of one settings file. One that cannot be read is reported, and the others still count. */
export function declaredHooks(declared: unknown, origin: Origin, context: PluginContext): Hook[] {
	const warn = (text: string) => context.events.warn(`Skipped in ${labelFor(origin, context)}: ${text}.`);
	const each = (items: unknown, where: string, read: (item: unknown, where: string) => Hook[]) =>
		[items].flat().flatMap((item, index) => {
			try {
				return read(item, `${where}[${index}]`);
			} catch (error) {
				warn(`${where}[${index}] (${messageOf(error)})`);
				return [];
			}
		});
	const asWord = (word: string) =>
		shellWord(word.replace(/\$\{CLAUDE_PROJECT_DIR\}/g, () => context.workspace.project));
	if (!isRecord(declared)) warn('hooks, which must be an object with events as its keys');
	const unknown: string[] = [];
	const hooks = Object.entries(isRecord(declared) ? declared : {}).flatMap(([name, groups]) => {
		const event = hookEvents.find(known => known.toLowerCase() === name.toLowerCase());
		if (!event) {
			unknown.push(name);
			return [];
		}
		return each(groups, `hooks.${name}`, (item, where) => {
			const given = validate(group, item);
			const matcher = given.matcher?.trim() ?? '';
			const matches = matcherOf(matcher);
			return each(given.hooks, `${where}.hooks`, entry => {
				const {command, args, timeout, async: isAsync = false, if: condition} = validate(handler, entry);
				return [
					{
						event,
						title: `${event}${matcher && `(${matcher})`}${condition ? ` if ${condition}` : ''}`,
						matches,
						condition: condition ? parseRule(condition) : undefined,
						command: args ? [command, ...args].map(asWord).join(' ') : command,
						timeoutSeconds: timeout ?? defaultSeconds,
						isAsync,
						origin,
					},
				];
			});
		});
	});
	if (unknown.length > 0) warn(`the hooks for ${unknown.join(', ')}, as Inkling has no such event`);
	return hooks;
}
