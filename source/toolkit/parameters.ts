import * as z from 'zod/mini';

export const parameterTypes = ['string', 'number', 'integer', 'boolean', 'object', 'array'] as const;

/** A parameter described without zod. */
export type ParameterSpec = {
	type: (typeof parameterTypes)[number];
	description?: string;
	required?: boolean;
	default?: unknown;
	enum?: ReadonlyArray<string | number | boolean>;
	/** For an array. */
	items?: ParameterSpec;
	/** For an object. */
	properties?: ParameterSpecs;
};

export type ParameterSpecs = Record<string, ParameterSpec>;

function typeOf(spec: ParameterSpec, name: string): z.ZodMiniType {
	if (spec.enum) return z.literal(spec.enum);
	switch (spec.type) {
		case 'string':
			return z.string();
		case 'number':
			return z.number();
		case 'integer':
			return z.int();
		case 'boolean':
			return z.boolean();
		case 'object':
			return schemaOf(spec.properties ?? {});
		case 'array':
			return z.array(spec.items ? described(spec.items, name) : z.unknown());
		default:
			throw new Error(`The type of parameter ${name} must be one of ${parameterTypes.join(', ')}.`);
	}
}

function described(spec: ParameterSpec, name: string): z.ZodMiniType {
	const type = typeOf(spec, name);
	return spec.description ? type.check(z.describe(spec.description)) : type;
}

/** Arguments that are not described pass through. */
export function schemaOf(specs: ParameterSpecs): z.ZodMiniType<Record<string, unknown>> {
	const fields = Object.entries(specs).map(([name, spec]) => {
		const type = described(spec, name);
		if (spec.default !== undefined) return [name, z._default(type, spec.default)];
		return [name, spec.required ? type : z.optional(type)];
	});
	return z.looseObject(Object.fromEntries(fields));
}
