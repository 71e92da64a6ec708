import type {Params} from '../../toolkit/styles.ts';
import {providerKeyTest} from '../providerKeys.ts';
import type {Field} from './field.ts';
import type {Scope} from './resource.ts';

export type Placeholder = {source: 'get' | 'env'; start: number; end: number; read(args: Params): unknown};

const opening = /\{\{\s*(?:get|env)\s*\(/g;
const whole = /\{\{\s*(get|env)\s*\(\s*(['"])([^'"\n]+)\2\s*(?:,\s*(['"])memory\4\s*)?\)\s*\}\}/y;

export function asText(value: unknown): string {
	if (value === undefined || value === null) return '';
	return typeof value === 'string' ? value : JSON.stringify(value);
}

function readerOf(
	source: string,
	name: string,
	{settings, isProject, parameters}: Scope,
): Placeholder['read'] | string {
	if (source === 'get') {
		if (parameters.includes(name)) return args => (Object.hasOwn(args, name) ? args[name] : undefined);
		return `the tool has no parameter '${name}' (it has ${parameters.join(', ') || 'none'})`;
	}
	const value = settings.env[name];
	if (isProject && providerKeyTest(settings)(name, value))
		return `a project's tool may not read ${name}, which holds a model provider's key`;
	return () => {
		if (typeof value !== 'string') throw new Error(`The environment variable ${name} is not set.`);
		return value;
	};
}

/** A field's text and the placeholders in it. Each kind of resource decides where they may stand. */
export class Template {
	readonly field: Field;
	readonly text: string;
	readonly placeholders: Placeholder[];

	constructor(field: Field, scope: Scope) {
		this.field = field;
		this.text = asText(field.value);
		this.placeholders = Array.from(this.text.matchAll(opening), ({index: start}) => {
			whole.lastIndex = start;
			const [found, source = '', , name = ''] = whole.exec(this.text) ?? [];
			const read = found
				? readerOf(source, name, scope)
				: "a placeholder is {{ get('name') }}, {{ get('name', 'memory') }} or {{ env('NAME') }}";
			if (typeof read === 'string') throw field.problem(read, start);
			return {source: source as Placeholder['source'], start, end: whole.lastIndex, read};
		});
	}

	/** The first placeholder that the model fills. */
	get firstArgument(): Placeholder | undefined {
		return this.placeholders.find(({source}) => source === 'get');
	}

	/** The placeholder that is all of the text, if one is. */
	get only(): Placeholder | undefined {
		const [first] = this.placeholders;
		return first?.start === 0 && first.end === this.text.length ? first : undefined;
	}

	/** The text with some spans of it, in order, replaced. */
	splice(edits: Array<{start: number; end: number; text: string}>): string {
		const parts = edits.map(({start, text}, index) => this.text.slice(edits[index - 1]?.end ?? 0, start) + text);
		return parts.join('') + this.text.slice(edits.at(-1)?.end ?? 0);
	}

	map(replace: (placeholder: Placeholder) => string): string {
		return this.splice(this.placeholders.map(each => ({...each, text: replace(each)})));
	}

	/** The same length, with each placeholder as a plain word, so that a lexer does not see its quotes. */
	masked(): string {
		return this.map(({start, end}) => '_'.repeat(end - start));
	}

	fill(args: Params): string {
		return this.map(({read}) => asText(read(args)));
	}

	/** A lone placeholder keeps its argument's type, and is `undefined` when that was left out. */
	value(args: Params): unknown {
		if (this.only) return this.only.read(args);
		return this.placeholders.length > 0 ? this.fill(args) : this.field.value;
	}

	/** Finds the placeholders that start in each of a rising series of spans, in one pass. */
	cursor(): (end: number) => Placeholder[] {
		let next = 0;
		return end => {
			const first = next;
			while ((this.placeholders[next]?.start ?? end) < end) next++;
			return this.placeholders.slice(first, next);
		};
	}
}

/** A mapping of names to text, without those whose argument was left out. */
export function textMap(field: Field, scope: Scope): (args: Params) => Record<string, string> {
	const templates = field.entries().map(([name, member]) => [name, new Template(member, scope)] as const);
	return args =>
		Object.fromEntries(
			templates.flatMap(([name, each]) => (each.value(args) === undefined ? [] : [[name, each.fill(args)]])),
		);
}
