import * as z from 'zod/mini';
import type {Settings} from '../../settings/settings.ts';
import type {Params} from '../../toolkit/styles.ts';
import type {ToolDefinition} from '../../toolkit/tool.ts';
import type {Field} from './field.ts';

/** What a resource is compiled for: one tool, in one place. */
export type Scope = {settings: Settings; root: string; isProject: boolean; parameters: string[]};

/** The working half of a declared tool. */
export type Action = Pick<ToolDefinition<Params>, 'execute' | 'effects' | 'readOnly' | 'timeoutSeconds'> & {
	/** The command line as written, where there is one. Trust covers the scripts that it names. */
	command?: string;
};

/** Checks a resource's fields, and runs nothing. */
export type Compiler = (field: Field, scope: Scope) => Action;

export const scalar = z.union([z.string(), z.number(), z.boolean()], 'expected text, a number or a boolean');
export const scalarList = z.optional(z.array(scalar));
export const scalarMap = z.optional(z.record(z.string(), scalar));
export const timeout = z._default(z.number().check(z.positive(), z.maximum(86_400)), 120);
