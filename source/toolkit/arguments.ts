import {messageOf} from '../base/errors.ts';
import {isRecord, parseModelJson, parseOrUndefined} from '../base/json.ts';
import type {Call, JsonSchema} from '../base/messages.ts';
import type {ToolLookup} from './registry.ts';
import type {ToolDefinition} from './tool.ts';

type Args = Record<string, unknown>;

/** `ReadFile`, `read_file` and `read-file` are one name. */
const folded = (name: string) => name.toLowerCase().replace(/[_-]/g, '');

const listers = ['ls', 'listdir', 'listdirectory', 'listfiles'];
const globbers = ['glob', 'findfiles', 'filesearch'];

/** What other assistants call the built-in tools, folded. Models that were tuned on those go on using them. */
const toolAliases: Record<string, string[]> = {
	read_file: ['read', 'viewfile', 'openfile', 'cat', ...listers],
	write_file: ['write', 'writetofile', 'savefile'],
	edit_file: ['edit', 'multiedit', 'replace', 'strreplace', 'stringreplace', 'searchreplace', 'replaceinfile'],
	delete_file: ['removefile'],
	search: ['grep', 'grepsearch', 'searchfiles', 'searchfilecontent', ...globbers],
	run_command: ['bash', 'shell', 'execcommand', 'executecommand', 'executebash', 'runshellcommand', 'runterminalcmd'],
};

const file = ['path', 'filepath', 'filename', 'targetfile', 'absolutepath'];
const content = ['contents', 'text', 'filetext'];

const argumentAliases: Record<string, Record<string, string[]>> = {
	create_file: {file, content},
	write_file: {file, content},
	read_file: {file: [...file, 'directory', 'dirpath']},
	delete_file: {file},
	edit_file: {
		file,
		old_text: ['oldstring', 'oldstr', 'old', 'search'],
		new_text: ['newstring', 'newstr', 'new', 'replace'],
		all: ['replaceall'],
	},
	search: {pattern: ['query', 'regex'], glob: ['include', 'filepattern'], path: ['file', 'filepath', 'directory']},
	skill: {name: ['skill', 'command']},
	run_command: {command: ['cmd'], background: ['runinbackground', 'isbackground']},
};

/** Elsewhere these change what a call does, so dropping them like other unknown arguments would do harm. */
const unsupported: Record<string, string[]> = {write_file: ['append'], run_command: ['cwd', 'workdir', 'directory']};

/** The tool that a model means. A tool that really has the name always comes first. */
export function findTool(registry: ToolLookup, name: string): ToolDefinition | undefined {
	const exact = registry.definition(name);
	if (exact) return exact;
	const wanted = folded(name.replace(/^(?:functions|default_api)\./, ''));
	const alike = registry.list().filter(real => folded(real) === wanted);
	if (alike.length > 1) return undefined;
	const real = alike[0] ?? Object.keys(toolAliases).find(real => toolAliases[real]?.includes(wanted));
	return real === undefined ? undefined : registry.definition(real);
}

/** Where another assistant's tool differs from ours by more than names. */
function reshaped(tool: string, calledAs: string, args: Args): Args {
	const alias = folded(calledAs);
	if (tool === 'search' && globbers.includes(alias)) {
		const {pattern, ...rest} = args;
		return {glob: pattern, ...rest};
	}
	if (tool === 'read_file' && listers.includes(alias) && Object.keys(args).length === 0) return {file: '.'};
	if (tool === 'edit_file' && Array.isArray(args.edits)) {
		const [edit, ...more] = args.edits;
		if (more.length > 0) throw new Error('it makes one edit a call');
		return isRecord(edit) ? {...args, ...edit} : args;
	}
	if (tool === 'run_command') {
		// Claude Code's Bash counts milliseconds. Of the tools named bash, some do and some count seconds.
		const isMilliseconds = calledAs === 'Bash' || (calledAs !== tool && Number(args.timeout) >= 1000);
		const milliseconds = Number(args.timeout_ms ?? (isMilliseconds ? args.timeout : undefined));
		if (milliseconds > 0) return {...args, timeout: Math.ceil(milliseconds / 1000)};
	}
	return args;
}

/** The arguments under the tool's own names. One that is given under its own name always comes first. */
function withOwnNames({name, parameters}: ToolDefinition, calledAs: string, given: Args): Args {
	const aliases = Object.hasOwn(argumentAliases, name) ? argumentAliases[name] : undefined;
	if (!aliases) return given;
	const args = {...reshaped(name, calledAs, given)};
	const properties = parameters.properties ?? {};
	const strangers = Object.keys(args).filter(key => !(key in properties) && args[key] !== null);
	const harmful = strangers.find(key => unsupported[name]?.includes(key) && !/^(?:|\.|false)$/.test(String(args[key])));
	if (harmful) throw new Error(`it has no ${harmful}`);
	for (const own of Object.keys(properties)) {
		const alias = strangers.find(key => folded(key) === folded(own) || aliases[own]?.includes(folded(key)));
		if (alias) args[own] ??= args[alias];
	}
	return args;
}

function parseJson(tool: ToolDefinition, text: string): unknown {
	try {
		return text.trim() ? parseModelJson(text) : {};
	} catch (error) {
		throw new Error(`Invalid JSON in the arguments for ${tool.name}: ${messageOf(error)}.`);
	}
}

function typesOf(schema: JsonSchema): string[] {
	const choices = [schema.anyOf, schema.oneOf].flat().filter(isRecord);
	return [schema.type ?? [], ...choices.map(typesOf)].flat();
}

/** Calls in XML have only strings, and small models quote numbers. A string stays one wherever it may be one. */
function typed(value: unknown, types: string[]): unknown {
	if (typeof value !== 'string' || types.length === 0 || types.includes('string')) return value;
	const parsed = parseOrUndefined(value.replace(/^\s*(?:True|False)\s*$/, word => word.toLowerCase()));
	return parsed === undefined ? value : parsed;
}

/** Gives values their types, and takes `null` for an optional argument to mean that it is left out. */
function fitted(args: Record<string, unknown>, {properties = {}, required}: JsonSchema): Record<string, unknown> {
	const entries = Object.entries(args).flatMap(([key, given]) => {
		const types = typesOf(properties[key] ?? {});
		const value = typed(given, types);
		const isOptional = !(Array.isArray(required) && required.includes(key));
		return value === null && isOptional && types.length > 0 && !types.includes('null') ? [] : [[key, value]];
	});
	return Object.fromEntries(entries);
}

/** From a call's JSON text to arguments that the tool has accepted. */
export function readArguments(tool: ToolDefinition, call: Call): unknown {
	const value = parseJson(tool, call.arguments);
	try {
		if (!isRecord(value)) throw new Error('they must be one JSON object');
		return tool.parse(fitted(withOwnNames(tool, call.name, value), tool.parameters));
	} catch (error) {
		const names = Object.keys(tool.parameters.properties ?? {}).join(', ') || 'no arguments';
		throw new Error(`Invalid arguments for ${tool.name}: ${messageOf(error)}. It takes ${names}.`);
	}
}
