import {messageOf} from '../protocol/errors.ts';
import {isRecord, parseModelJson, parseOrUndefined} from '../protocol/json.ts';
import type {Call, JsonSchema} from '../protocol/messages.ts';
import {withOwnNames} from './aliases.ts';
import type {ToolDefinition} from './tool.ts';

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
