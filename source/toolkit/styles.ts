import type * as z from 'zod/mini';
import {type ParameterSpecs, schemaOf} from './parameters.ts';
import {createNamedTool, type ToolContext, type ToolDefinition} from './tool.ts';

// biome-ignore lint/suspicious/noExplicitAny: each tool narrows its own arguments
export type Params = Record<string, any>;

export type ToolMetadata = Pick<
	ToolDefinition,
	'name' | 'description' | 'readOnly' | 'category' | 'tags' | 'timeoutSeconds'
> & {
	parameters?: ParameterSpecs | z.core.$ZodType;
};

/** A tool as a plain object or a class instance. */
export interface ITool extends Pick<ToolDefinition<Params>, 'effects' | 'title' | 'preview'> {
	execute(params: Params, context: ToolContext): unknown;
	/** Refuses arguments by throwing, or by returning `false`. */
	validate?(params: Params): unknown;
}

/** A tool in any style. */
export type AnyTool = ToolDefinition | ITool | (ITool & ToolMetadata);

export abstract class BaseTool implements ITool {
	abstract readonly name: string;
	abstract readonly description: string;
	declare readonly parameters?: ToolMetadata['parameters'];
	abstract execute(params: Params, context: ToolContext): unknown;
}

// A registered symbol, because a user's tool may import another copy of this library.
const metadataKey = Symbol.for('inkling.metadata');

/** Describes a tool class. It works as a standard decorator, and under `experimentalDecorators`. */
export function Tool(metadata: ToolMetadata) {
	return (target: abstract new (...args: never[]) => ITool, _context?: ClassDecoratorContext): void => {
		Object.defineProperty(target.prototype, metadataKey, {value: metadata, configurable: true});
	};
}

/** From the decorator, or else from the tool's own fields. */
export function metadataOf(tool: AnyTool): ToolMetadata | undefined {
	if (metadataKey in tool) return tool[metadataKey] as ToolMetadata;
	if (!('name' in tool) || typeof tool.name !== 'string') return undefined;
	const {name, description, parameters, readOnly, category, tags, timeoutSeconds} = tool as ToolMetadata;
	return {name, description, parameters, readOnly, category, tags, timeoutSeconds};
}

export function assertAccepted(verdict: unknown): void {
	if (verdict === false) throw new Error('Its validator refused the parameters.');
}

const isDefinition = (tool: AnyTool): tool is ToolDefinition => 'parse' in tool && 'parameters' in tool;

/** Brings a tool of any style to the one shape. */
export function definitionOf(name: string, tool: AnyTool, metadata: ToolMetadata | undefined): ToolDefinition {
	const {parameters = {}, description = '', ...traits} = metadata ?? {};
	if (isDefinition(tool)) return {...tool, ...traits, description, name};
	return createNamedTool({
		...traits,
		name,
		description,
		parameters: ('_zod' in parameters ? parameters : schemaOf(parameters)) as z.core.$ZodType<Params>,
		effects: tool.effects?.bind(tool),
		title: tool.title?.bind(tool),
		preview: tool.preview?.bind(tool),
		async execute(params, context) {
			assertAccepted(await tool.validate?.(params));
			return tool.execute(params, context);
		},
	});
}
