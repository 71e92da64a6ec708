import meow from 'meow';
import {UsageError} from '../protocol/errors.ts';
import {ValidationError, validate} from '../protocol/validate.ts';
import {type SettingsFile, settingsFile} from '../settings/schema.ts';

const outputFormats = ['text', 'json', 'stream-json'] as const;
export type OutputFormat = (typeof outputFormats)[number];

const highestPort = 65_535;

// Repeatable, so that the last of two wins, as an alias and its user would expect.
const value = {type: 'string', isMultiple: true} as const;
const toggle = {type: 'boolean'} as const;

const definitions = {
	print: {...toggle, shortFlag: 'p'},
	help: {...toggle, shortFlag: 'h'},
	version: {...toggle, shortFlag: 'v'},
	model: {...value, shortFlag: 'm'},
	continue: {...toggle, shortFlag: 'c'},
	resume: {type: 'string', shortFlag: 'r'} as const,
	check: value,
	trust: toggle,
	force: toggle,
	baseUrl: value,
	mode: value,
	allow: value,
	deny: value,
	toolCalls: value,
	contextWindow: value,
	maxSteps: value,
	outputFormat: value,
	port: value,
};

const spell = (name: string) => (name.length === 1 ? `-${name}` : `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`);

const toggles = Object.entries(definitions)
	.filter(([, flag]) => flag.type === 'boolean')
	.flatMap(([name, flag]) => ('shortFlag' in flag ? [name, flag.shortFlag] : [name]).map(spell));

function checkSettings(given: Record<keyof SettingsFile | string, unknown>): SettingsFile {
	try {
		return validate(settingsFile, given);
	} catch (error) {
		if (!(error instanceof ValidationError)) throw error;
		const name = String(error.path[0]);
		throw new UsageError(
			`${spell(name)} has a bad value (${error.message.replace(`${name}: `, '')}); see inkling --help.`,
		);
	}
}

export type Flags = ReturnType<typeof readFlags>;

export function readFlags(argv: string[]) {
	// meow would take a prompt such as "- fix this" for flags, and "true" for the value of -p.
	const isProse = (word: string, index: number) =>
		/^-[^=]*\s/.test(word) || (/^(true|false)$/.test(word) && toggles.includes(argv[index - 1] ?? ''));
	const {flags, input} = meow({
		importMeta: import.meta,
		argv: argv.map((word, index) => (isProse(word, index) ? `\0${word}` : word)),
		pkg: {name: 'inkling'},
		flags: definitions,
		autoHelp: false,
		autoVersion: false,
	});
	for (const [name, given] of Object.entries(flags)) {
		if (!Object.hasOwn(definitions, name)) throw new UsageError(`There is no flag ${spell(name)}; see inkling --help.`);
		const isGiven = argv.includes(spell(name));
		if (Array.isArray(given) && (given.includes('') || (isGiven && given.length === 0))) {
			throw new UsageError(`${spell(name)} needs a value; see inkling --help.`);
		}
	}
	const number = (given?: string[]) => (given?.length ? Number(given.at(-1)) : undefined);
	const outputFormat = outputFormats.find(format => format === (flags.outputFormat?.at(-1) ?? 'text'));
	if (!outputFormat) throw new UsageError(`--output-format must be one of ${outputFormats.join(', ')}.`);
	const port = flags.port?.at(-1);
	if (port !== undefined && !(/^\d+$/.test(port) && Number(port) <= highestPort))
		throw new UsageError(`--port must be a whole number from 0 to ${highestPort}.`);
	if (port !== undefined && input.join(' ') !== 'serve') throw new UsageError('--port goes only with inkling serve.');
	return {
		words: input.map(word => word.replace(/^\0/, '')),
		help: flags.help,
		version: flags.version,
		print: flags.print || outputFormat !== 'text',
		outputFormat,
		trust: flags.trust,
		force: flags.force,
		port: number(flags.port),
		/** The start of a conversation's id. The empty string means the latest. */
		resume: flags.resume || (flags.continue ? '' : undefined),
		choosesConversation: flags.resume === '',
		settings: checkSettings({
			model: flags.model?.at(-1),
			baseUrl: flags.baseUrl?.at(-1),
			mode: flags.mode?.at(-1),
			check: flags.check?.at(-1),
			toolCalls: flags.toolCalls?.at(-1),
			contextWindow: number(flags.contextWindow),
			maxSteps: number(flags.maxSteps),
			permissions: {allow: flags.allow, deny: flags.deny},
		}),
	};
}
