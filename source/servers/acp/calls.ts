import {statSync} from 'node:fs';
import path from 'node:path';
import type {ToolCall, ToolCallContent, ToolKind} from '@agentclientprotocol/sdk';
import type {Assistant} from '../../assistant/assistant.ts';
import type {Call, Display, Hunk} from '../../base/messages.ts';
import {isWithin} from '../../base/paths.ts';
import {resolvePath} from '../../files/location.ts';
import {argumentsOf} from '../../model/wire/history.ts';
import type {Effect} from '../../toolkit/tool.ts';

/** The weightiest first. */
const kinds: Array<[Effect['kind'], ToolKind]> = [
	['run', 'execute'],
	['delete', 'delete'],
	['write', 'edit'],
	['read', 'read'],
];

export const plainText = (text: string): ToolCallContent => ({type: 'content', content: {type: 'text', text}});

/** Editors render Markdown, which the output of a program or a file is not. */
export function verbatim(text: string): ToolCallContent {
	const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
	const fence = '`'.repeat(longest + 1);
	return plainText(`${fence}\n${text.replace(/\n$/, '')}\n${fence}`);
}

const sideOf = ({lines}: Hunk, other: '+' | '-') =>
	lines.flatMap(line => (line.startsWith(other) ? [] : `${line.slice(1)}\n`)).join('');

/** Puts calls and their results in an editor's terms, from what they do and never from a tool's name. */
export class CallDescriber {
	readonly #assistant: Assistant;
	readonly #cwd: string;

	constructor(assistant: Assistant, cwd: string) {
		this.#assistant = assistant;
		this.#cwd = cwd;
	}

	call(call: Call): Pick<ToolCall, 'kind' | 'locations' | 'rawInput'> {
		const rawInput = argumentsOf(call);
		try {
			const {tool, args} = this.#assistant.executor.prepare(call);
			const effects = tool.effects?.(args) ?? [];
			const kind = kinds.find(([name]) => effects.some(effect => effect.kind === name))?.[1] ?? 'other';
			const paths = effects.flatMap(effect => ('path' in effect ? this.#pathOf(effect.path) : []));
			const files = paths.filter(file => !statSync(file, {throwIfNoEntry: false})?.isDirectory());
			return {
				kind: kind === 'read' && files.length === 0 ? 'search' : kind,
				locations: files.map(file => ({path: file})),
				rawInput,
			};
		} catch {
			// Its result says what is wrong with it.
			return {kind: 'other', rawInput};
		}
	}

	display(display: Display | undefined): Pick<ToolCall, 'content' | 'locations'> {
		if (!display || (display.kind !== 'diff' && !display.text)) return {content: []};
		if (display.kind !== 'diff') return {content: [(display.kind === 'output' ? verbatim : plainText)(display.text)]};
		const file = this.#pathOf(display.file);
		return {
			content: display.hunks.map(hunk => ({
				type: 'diff',
				path: file,
				oldText: sideOf(hunk, '+') || null,
				newText: sideOf(hunk, '-'),
			})),
			locations: [{path: file, line: display.hunks[0]?.newStart}],
		};
	}

	/** The editor knows the project by the path that it gave, which may lead through a link. */
	#pathOf(file: string): string {
		const {project, home} = this.#assistant.workspace;
		const whole = resolvePath(project, home, file);
		return isWithin(project, whole) ? path.join(this.#cwd, path.relative(project, whole)) : whole;
	}
}
