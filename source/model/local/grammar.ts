import {isRecord} from '../../protocol/json.ts';
import type {JsonSchema} from '../../protocol/messages.ts';

const mostCombined = 4;

const anyValue = {
	oneOf: [
		{type: ['string', 'number', 'boolean', 'null']},
		{type: 'array'},
		{type: 'object', additionalProperties: true},
	],
};

/** Every subset of a few names. Of many: none, each alone, and all. */
function choicesOf(names: string[]): string[][] {
	if (names.length > mostCombined) return [[], ...names.map(name => [name]), names];
	return Array.from({length: 2 ** names.length}, (_, bits) => names.filter((_, index) => bits & (1 << index)));
}

function objectShapes({properties = {}, required, additionalProperties}: JsonSchema): object {
	const fields = Object.entries(properties).map(([name, schema]) => [name, grammarSchema(schema)] as const);
	if (fields.length === 0)
		return {
			type: 'object',
			additionalProperties: additionalProperties !== false && grammarSchema(additionalProperties),
		};
	const optional = Object.keys(properties).filter(name => !(Array.isArray(required) && required.includes(name)));
	const shape = (chosen: string[]) => ({
		type: 'object',
		properties: Object.fromEntries(fields.filter(([name]) => chosen.includes(name) || !optional.includes(name))),
	});
	return {oneOf: choicesOf(optional).map(shape)};
}

/**
 * A JSON schema in the engine's own dialect, which has no `anyOf` and requires every property that it is given.
 * Bounds and patterns are left out: the executor checks those.
 */
export function grammarSchema(schema: unknown): object {
	if (!isRecord(schema)) return anyValue;
	const {type, anyOf, oneOf = anyOf, items} = schema;
	if (Array.isArray(oneOf)) return {oneOf: oneOf.map(grammarSchema)};
	if ('const' in schema) return {const: schema.const};
	if (Array.isArray(schema.enum)) return {enum: schema.enum};
	if (Array.isArray(type)) return {oneOf: type.map(one => grammarSchema({...schema, type: one}))};
	if (type === 'array') return {type, items: grammarSchema(items)};
	if (type === 'object' || (!type && schema.properties)) return objectShapes(schema);
	return type ? {type} : anyValue;
}
