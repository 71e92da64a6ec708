import path from 'node:path';
import {newId} from '../../base/messages.ts';
import {oneLine, tagged} from '../../base/text.ts';
import {readRule} from '../../permissions/rules.ts';
import {type Extension, type Host, labelFor, type Origin, type PromptCommand, warnOf} from '../extension.ts';
import {markdownIn, mentionsIn, readText, splitFrontMatter} from '../markdown/files.ts';
import {scriptsIn, trustRequestFor} from '../trustedScripts.ts';
import {Placeholders} from './arguments.ts';

const keys = ['name', 'description', 'argument-hint', 'allowed-tools', 'disable-model-invocation', 'user-invocable'];

const inlineCommand = /(?<=^|[\s(:])!`([^`\n]+)`/;

async function contentOf(file: Origin, host: Host) {
	const {fields, body} = await splitFrontMatter(readText(file, host), keys);
	if (!body && fields.size === 0) throw new Error('it is empty');
	const field = (key: string) => [fields.get(key) ?? []].flat().join(' ');
	const rules = (field('allowed-tools').match(/[\w*-]+(?:\((?:[^()]|\([^()]*\))*\))?/g) ?? []).map(readRule);
	// Text and commands take turns.
	const pieces = body.split(inlineCommand);
	const commands = pieces.filter((_, index) => index % 2 === 1);
	const powers = [...commands.map(command => `run ${command}`), ...rules.map(rule => `allow ${rule.text}`)];
	const claim = () =>
		trustRequestFor(
			[`the shell commands and rules of ${labelFor(file, host)}`, ...powers.map(line => `  ${line}`)],
			scriptsIn(commands, host.workspace.project, variablesOf(file, host)),
		);
	return {field, body, rules, pieces, claim: file.boundary && powers.length > 0 ? claim() : undefined};
}

const variablesOf = (file: Origin, {workspace}: Host) => ({
	CLAUDE_PROJECT_DIR: workspace.project,
	CLAUDE_SKILL_DIR: path.dirname(file.path),
});

type Content = Awaited<ReturnType<typeof contentOf>>;

/** A command or a skill: Markdown that stands for a prompt. */
export class Template {
	readonly file: Origin;
	readonly description: string;
	readonly field: (key: string) => string;
	/** Lets its inline commands and `allowed-tools` take effect. Its text needs no trust. */
	readonly powers: Extension;
	readonly #host: Host;
	#trusted?: string;

	private constructor(file: Origin, {field, body, claim}: Content, host: Host) {
		this.file = file;
		this.field = field;
		this.description = oneLine(field('description') || (/[^\s#].*/.exec(body)?.[0] ?? ''), 1024).replace(/\s+/g, ' ');
		this.#host = host;
		const activate = () => {
			this.#trusted = claim?.fingerprint;
		};
		this.powers = {claim, activate};
	}

	/** A broken file is reported, and gives nothing. */
	static async read(file: Origin, host: Host): Promise<Template | undefined> {
		try {
			return new Template(file, await contentOf(file, host), host);
		} catch (error) {
			return warnOf(file, error, host);
		}
	}

	asCommand(name: string, expand = this.expand): PromptCommand {
		return {name, description: oneLine(`${this.field('argument-hint')} ${this.description}`), expand};
	}

	/** The file is read again, so that an edit counts at once. */
	expand = async (argument: string, signal: AbortSignal, isTextOnly = false): Promise<string> => {
		const host = this.#host;
		const label = labelFor(this.file, host);
		const {body, rules, pieces, claim} = await contentOf(this.file, host).catch(error => {
			throw new Error(`Cannot use ${label}: ${error.message}`);
		});
		const isTrusted = !claim || claim.fingerprint === this.#trusted;
		const hasPowers = isTrusted && !isTextOnly;
		if (hasPowers) this.#allowForTurn(rules);
		if (!isTrusted) host.events.warn(`${label} is not trusted as it now stands, so it runs and allows nothing.`);
		const variables = {...variablesOf(this.file, host), CLAUDE_SESSION_ID: host.history.conversation.id};
		const placeholders = new Placeholders(body, argument, variables);
		let [text, prose] = ['', ''];
		for (const [index, piece] of pieces.entries()) {
			if (index % 2 === 1) {
				const command = placeholders.inCommand(piece);
				text += hasPowers ? await this.#run(command, signal) : `[\`${command}\` was not run]`;
			} else {
				text += placeholders.inText(piece);
				prose += placeholders.inText(piece);
			}
		}
		return [text, !placeholders.takesArguments && argument, ...this.#attachments(prose)].filter(Boolean).join('\n\n');
	};

	#allowForTurn(rules: Content['rules']): void {
		const {permissions, events} = this.#host;
		permissions.rules.allow.push(...rules);
		const unsubscribe = events.subscribe(event => {
			if (event.type !== 'turn_end') return;
			permissions.rules.allow = permissions.rules.allow.filter(rule => !rules.includes(rule));
			unsubscribe();
		});
	}

	/** With the same permission, sandbox and checkpoint as a command of the model's. */
	async #run(command: string, signal: AbortSignal): Promise<string> {
		const call = {id: newId(), name: 'run_command', arguments: JSON.stringify({command})};
		const {status, text} = await this.#host.executor.runOne(call, signal);
		signal.throwIfAborted();
		if (status !== 'refused') return text.replace(/\n?\[Exit code 0\]$/, '');
		throw new Error(`${labelFor(this.file, this.#host)} needs to run ${oneLine(command)}. ${text}`);
	}

	#attachments(prose: string): string[] {
		const host = this.#host;
		return mentionsIn(prose, {...this.file, path: host.workspace.project}, host).flatMap(file => {
			try {
				return tagged(
					'file',
					host.workspace.locate(file.path).label,
					host.workspace.secrets.mask(readText(file, host)).trim(),
				);
			} catch (error) {
				return warnOf(file, error, host) ?? [];
			}
		});
	}
}

/** A name as it can be typed after a slash. */
export const commandName = (name: string) => name.toLowerCase().replace(/[^\w:-]+/g, '-');

/** `git/push.md` is called `git:push`. */
const filesIn = (folder: Origin, host: Host) =>
	markdownIn(folder, host).map(file => ({
		name: commandName(path.relative(folder.path, file.path).slice(0, -3).replaceAll(path.sep, ':')),
		file,
	}));

export async function commandsIn(folders: Origin[], host: Host): Promise<Extension[]> {
	const templates = new Map<string, Template>();
	for (const {name, file} of folders.flatMap(folder => filesIn(folder, host))) {
		const template = await Template.read(file, host);
		if (template) templates.set(name, template);
	}
	const activate = () => {
		for (const [name, template] of templates) host.prompts.set(name, template.asCommand(name));
		for (const [name, template] of templates) {
			const short = name.slice(name.lastIndexOf(':') + 1);
			if (!host.prompts.has(short)) host.prompts.set(short, template.asCommand(short));
		}
	};
	return [{activate}, ...Array.from(templates.values(), template => template.powers)];
}
