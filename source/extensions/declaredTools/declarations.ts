import {stringify} from 'yaml';
import * as z from 'zod/mini';
import {isRecord} from '../../base/json.ts';
import {type ParameterSpec, parameterTypes, schemaOf} from '../../toolkit/styles.ts';
import {createNamedTool, type ToolDefinition} from '../../toolkit/tool.ts';
import type {FoundFile} from '../toolFiles.ts';
import {type Field, readYaml} from './field.ts';
import {compileHttp} from './http.ts';
import {compileExec, compilePython} from './programs.ts';
import {type Compiler, type ResourceContext, scalar} from './resource.ts';
import {compileSql} from './sql.ts';

type DeclaredTool = {tool: ToolDefinition; field: Field; summary: string[]; command?: string};

const compilers: Record<string, Compiler> = {
	exec: compileExec,
	python: compilePython,
	http: compileHttp,
	sql: compileSql,
};

const parameter: z.ZodMiniType<ParameterSpec> = z.strictObject({
	type: z.enum(parameterTypes),
	description: z.optional(z.string()),
	required: z.optional(z.boolean()),
	default: z.optional(z.unknown()),
	enum: z.optional(z.array(scalar).check(z.minLength(1))),
	items: z.optional(z.lazy(() => parameter)),
	properties: z.optional(z.lazy(() => parameters)),
});
const parameters = z.record(z.string(), parameter);

const declaration = z.object({
	name: z.string(),
	description: z._default(z.string(), ''),
	script: z.string(),
	parameters: z._default(parameters, {}),
	category: z.optional(z.string()),
	tags: z.optional(z.array(z.string())),
});

async function declare(
	field: Field,
	resources: Map<unknown, Field[]>,
	place: Omit<ResourceContext, 'parameters'>,
): Promise<DeclaredTool> {
	const {script, parameters, ...traits} = field.read(declaration);
	const [resource, twin] = resources.get(script) ?? [];
	if (!resource) throw field.at('script').problem(`no resource has the actionId '${script}'`);
	if (twin) throw twin.at('metadata', 'actionId').problem(`another resource has the actionId '${script}' too`);
	const [found, ...others] = Object.entries(compilers).filter(([kind]) => resource.at('run', kind).value !== undefined);
	if (!found || others.length > 0)
		throw resource.at('run').problem(`run must have exactly one of ${Object.keys(compilers).join(', ')}`);
	const [kind, compile] = found;
	const body = resource.at('run', kind);
	const {command, ...action} = await compile(body, {...place, parameters: Object.keys(parameters)});
	const shown = stringify(body.value, {lineWidth: 0}).trimEnd().split('\n');
	return {
		tool: createNamedTool({...traits, ...action, parameters: schemaOf(parameters)}),
		field: field.at('name'),
		command,
		summary: [`tool ${traits.name} (${kind})`, ...shown.map(line => `  ${line}`)],
	};
}

/** The tools that these YAML files declare. Whatever is wrong is reported, and costs only the tools it concerns. */
export async function readDeclarations(
	files: FoundFile[],
	place: Omit<ResourceContext, 'parameters'>,
	report: (error: unknown) => void,
): Promise<DeclaredTool[]> {
	const resources = new Map<unknown, Field[]>();
	const fields: Field[] = [];
	const gather = (document: Field) => {
		const id = document.at('metadata', 'actionId').value;
		const lists = [document.at('tools'), document.at('run', 'chat', 'tools')].filter(list => list.value);
		if (id !== undefined) resources.set(id, [...(resources.get(id) ?? []), document]);
		else if (
			lists.length === 0 &&
			document.value !== null &&
			!(isRecord(document.value) && Object.keys(document.value).length === 0)
		)
			report(document.problem('expected a tools list, or a resource with metadata.actionId'));
		for (const list of lists) {
			if (Array.isArray(list.value)) fields.push(...list.entries().map(([, member]) => member));
			else report(list.problem('tools must be a list, each entry starting with "- name:"'));
		}
	};
	for (const file of files) {
		try {
			readYaml(file).forEach(gather);
		} catch (error) {
			report(error);
		}
	}
	const declared: DeclaredTool[] = [];
	for (const field of fields) await declare(field, resources, place).then(each => declared.push(each), report);
	return declared;
}
