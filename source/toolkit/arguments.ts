import {messageOf} from '../protocol/errors.ts';
import {isRecord, parseModelJson} from '../protocol/json.ts';
import type {ToolDefinition} from './tool.ts';

function parseJson(tool: ToolDefinition, text: string): unknown {
	try {
		return text.trim() ? parseModelJson(text) : {};
	} catch (error) {
		throw new Error(`Invalid JSON in the arguments for ${tool.name}: ${messageOf(error)}.`);
	}
}

/** From a call's JSON text to arguments that the tool has accepted. */
export function readArguments(tool: ToolDefinition, text: string): unknown {
	const value = parseJson(tool, text);
	try {
		if (!isRecord(value)) throw new Error('they must be one JSON object');
		return tool.parse(value);
	} catch (error) {
		const names = Object.keys(tool.parameters.properties ?? {}).join(', ') || 'no arguments';
		throw new Error(`Invalid arguments for ${tool.name}: ${messageOf(error)}. It takes ${names}.`);
	}
}
