import {isRecord} from '../../base/json.ts';
import type {ResultMessage} from '../../base/messages.ts';
import {shellWord} from '../../base/text.ts';
import {matchesPath} from '../../permissions/pathRules.ts';
import {matchesCommand, type Rule, subjectOf} from '../../permissions/rules.ts';
import type {InterceptedCall} from '../../toolkit/plugin.ts';
import type {Host} from '../extension.ts';

type Args = Record<string, unknown>;

/** A call as a hook sees it. `toOwn` turns the hook's `updatedInput` back into the tool's arguments. */
export type ToolView = {name: string; input: Args; toOwn(updated: Args): Args};

const writing = {name: 'Write', keys: {file: 'file_path'}};

const known = new Map<string, {name: string; keys: Record<string, string>}>([
	['read_file', {name: 'Read', keys: {file: 'file_path'}}],
	['create_file', writing],
	['write_file', writing],
	[
		'edit_file',
		{name: 'Edit', keys: {file: 'file_path', old_text: 'old_string', new_text: 'new_string', all: 'replace_all'}},
	],
	['run_command', {name: 'Bash', keys: {background: 'run_in_background', unsandboxed: 'dangerouslyDisableSandbox'}}],
	['search', {name: 'Grep', keys: {}}],
	['skill', {name: 'Skill', keys: {name: 'skill'}}],
]);

const listing = {name: 'Glob', keys: {glob: 'pattern'}};

const renamed = (args: Args, keys: Record<string, string>): Args =>
	Object.fromEntries(Object.entries(args).map(([key, value]) => [Object.hasOwn(keys, key) ? keys[key] : key, value]));

const scaled = (args: Args, factor: number): Args =>
	typeof args.timeout === 'number' ? {...args, timeout: args.timeout * factor} : args;

export function ownView({name, args}: InterceptedCall): ToolView {
	const input = isRecord(args) ? args : {};
	return {name, input, toOwn: updated => ({...input, ...updated})};
}

/** Elsewhere files are deleted through the shell, so that is where existing guards look. */
function asRemoval(own: ToolView, file: string): ToolView {
	const command = `rm ${shellWord(file)}`;
	return {
		name: 'Bash',
		input: {command, file_path: file},
		toOwn(updated) {
			if ((updated.command ?? command) === command) return own.input;
			throw new Error(`A hook wants this command run instead: ${updated.command}`);
		},
	};
}

/** The call under the names that existing hook scripts know, with absolute paths and milliseconds. */
export function familiarView(call: InterceptedCall, {workspace}: Host): ToolView {
	const own = ownView(call);
	const absolute = () => workspace.locate(String(own.input.file)).named;
	if (call.name === 'delete_file') return asRemoval(own, absolute());
	const tool = call.name === 'search' && !own.input.pattern ? listing : known.get(call.name);
	if (!tool) return own;
	const input = renamed(scaled(own.input, 1000), tool.keys);
	if ('file_path' in input) input.file_path = absolute();
	if (tool === listing) input.pattern = own.input.glob ?? '**/*';
	const back = Object.fromEntries(Object.entries(tool.keys).map(([ours, theirs]) => [theirs, ours]));
	return {name: tool.name, input, toOwn: updated => own.toOwn(scaled(renamed(updated, back), 1 / 1000))};
}

export function responseOf({name, input}: ToolView, {text, ran}: Pick<ResultMessage, 'text' | 'ran'>): Args {
	if (name === 'Bash') return {stdout: text, stderr: '', interrupted: false, exit_code: ran ? ran.exitCode : 0};
	if (name === 'Read') return {type: 'text', file: {filePath: input.file_path, content: text}};
	return {filePath: input.file_path, success: true, content: [{type: 'text', text}]};
}

/** Whether a hook's `if` describes this call, or for a command, any part of it. */
export function meets(rule: Rule, {name, input}: ToolView, {permissions}: Host): boolean {
	if (rule.subject !== subjectOf(name.toLowerCase())) return false;
	const {pattern} = rule;
	if (pattern === undefined) return true;
	if (name !== 'Bash')
		return typeof input.file_path === 'string' && matchesPath(rule, input.file_path, permissions.places);
	const parts = String(input.command).split(/[;&|()`\n]/);
	return [String(input.command), ...parts].some(part =>
		matchesCommand(pattern, part.trim().replace(/^(\w+=\S* +)+/, '')),
	);
}
