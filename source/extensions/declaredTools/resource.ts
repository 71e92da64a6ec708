import * as z from 'zod/mini';
import {unlessFailing} from '../../base/errors.ts';
import {providerKeyTest} from '../../model/providerKeys.ts';
import type {Span} from '../../permissions/shell/placeholders.ts';
import type {Settings} from '../../settings/settings.ts';
import type {Params} from '../../toolkit/styles.ts';
import type {ToolDefinition} from '../../toolkit/tool.ts';
import type {Field} from './field.ts';

/** What a resource is compiled for: one tool, in one place. */
export type ResourceContext = {settings: Settings; root: string; isProject: boolean; parameters: string[]};

/** The working half of a declared tool. */
export type Action = Pick<ToolDefinition<Params>, 'execute' | 'effects' | 'readOnly' | 'timeoutSeconds'> & {
	/** The command line as written, where there is one. Trust covers the scripts that it names. */
	command?: string;
};

/** Checks a resource's fields, and runs nothing. */
export type Compiler = (field: Field, context: ResourceContext) => Action | Promise<Action>;

/** No argument can choose the host, so it is known at load. Without one, as when a variable is not set, there are none. */
export function networkEffects(readOnly: boolean, findHost: () => string | undefined): Action['effects'] {
	const host = unlessFailing(findHost);
	if (!host) return undefined;
	return () => (readOnly ? [{kind: 'network', host}] : [{kind: 'network', host}, {kind: 'opaque'}]);
}

export const scalar = z.union([z.string(), z.number(), z.boolean()], 'expected text, a number or a boolean');
export const scalarList = z.optional(z.array(scalar));
export const scalarMap = z.optional(z.record(z.string(), scalar));
export const timeout = z._default(z.number().check(z.positive(), z.maximum(86_400)), 120);

/** What either database driver is asked to run. */
export type Statement = {
	text: string;
	values: unknown[];
	readOnly: boolean;
	/** How many characters of rows are wanted. */
	room: number;
	seconds: number;
};

/** `rows` are JSON texts. */
export type QueryResult = {rows: string[]; isCut: boolean; changed: number};

export type Placeholder = Span & {source: 'get' | 'env'; read(args: Params): unknown};

const placeholderStart = /\{\{\s*(?:get|env)\s*\(/g;
const wholePlaceholder = /\{\{\s*(get|env)\s*\(\s*(['"])([^'"\n]+)\2\s*(?:,\s*(['"])memory\4\s*)?\)\s*\}\}/y;

export function asText(value: unknown): string {
	if (value === undefined || value === null) return '';
	return typeof value === 'string' ? value : JSON.stringify(value);
}

function valueReader(
	source: string,
	name: string,
	{settings, isProject, parameters}: ResourceContext,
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
export class FieldTemplate {
	readonly field: Field;
	readonly text: string;
	readonly placeholders: Placeholder[];

	constructor(field: Field, context: ResourceContext) {
		this.field = field;
		this.text = asText(field.value);
		this.placeholders = Array.from(this.text.matchAll(placeholderStart), ({index: start}) => {
			wholePlaceholder.lastIndex = start;
			const [found, source = '', , name = ''] = wholePlaceholder.exec(this.text) ?? [];
			const read = found
				? valueReader(source, name, context)
				: "a placeholder is {{ get('name') }}, {{ get('name', 'memory') }} or {{ env('NAME') }}";
			if (typeof read === 'string') throw field.problem(read, start);
			return {source: source as Placeholder['source'], start, end: wholePlaceholder.lastIndex, read};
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
	splice(edits: Array<Span & {text: string}>): string {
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
}

/** The members of a list or a mapping, each as a template. */
export const templatesIn = (field: Field, context: ResourceContext) =>
	new Map(field.entries().map(([name, member]) => [name, new FieldTemplate(member, context)]));

/** A mapping of names to text, without those whose argument was left out. */
export function textMap(field: Field, context: ResourceContext): (args: Params) => Record<string, string> {
	const templates = [...templatesIn(field, context)];
	return args =>
		Object.fromEntries(
			templates.flatMap(([name, each]) => (each.value(args) === undefined ? [] : [[name, each.fill(args)]])),
		);
}
