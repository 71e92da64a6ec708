import * as z from 'zod/mini';
import {count} from '../../base/text.ts';
import type {Params} from '../../toolkit/styles.ts';
import {
	asText,
	type Compiler,
	FieldTemplate,
	networkEffects,
	type Placeholder,
	type QueryResult,
	scalarList,
	templatesIn,
	timeout,
} from './resource.ts';

const schema = z.strictObject({
	connection: z.string().check(z.minLength(1)),
	query: z.string().check(z.minLength(1)),
	params: scalarList,
	readOnly: z.optional(z.boolean()),
	timeout,
});

const tokens =
	/--.*|\/\*[\s\S]*?(?:\*\/|$)|[eE]'(?:\\[\s\S]|''|[^'\\])*'|'(?:''|[^'])*'?|"[^"]*"?|`[^`]*`?|(\$(?:[a-zA-Z_]\w*)?\$)[\s\S]*?(?:\1|$)|\w+|\S/g;

/** Finds the spans of a query that become bound parameters, and its first word. */
function readQuery(query: FieldTemplate): {uses: Placeholder[]; verb: string} {
	const uses: Placeholder[] = [];
	let [verb, hasEnded] = ['', false];
	for (const {0: token, index: start} of query.masked().matchAll(tokens)) {
		const end = start + token.length;
		if (/^(--|\/\*)/.test(token)) continue;
		if (hasEnded && token !== ';') throw query.field.problem('a query is one statement', start);
		hasEnded = token === ';';
		if (!verb && /^\w/.test(token)) verb = token;
		for (const placeholder of query.placeholders.filter(each => each.start >= start && each.start < end)) {
			const quotes = token.length - (placeholder.end - placeholder.start);
			if (quotes !== 0 && !(quotes === 2 && /^'.*'$/.test(token)))
				throw query.field.problem(
					"a placeholder must be a whole value; join text in SQL, as in '%' || {{ get('name') }} || '%'",
					placeholder.start,
				);
			uses.push({...placeholder, start, end});
		}
	}
	return {uses, verb};
}

function describe({rows, isCut, changed}: QueryResult, readOnly: boolean): string {
	const list = `[${rows.join(',\n')}]`;
	if (isCut) return `${list}\n[There are more than these ${count(rows.length, 'row')}; ask for less.]`;
	return readOnly || rows.length > 0 ? list : `${count(changed, 'row')} changed.`;
}

const isPostgres = (address: string) => /^postgres(ql)?:\/\//i.test(address);

/** The host that the driver would choose. A socket's folder counts as `localhost`. */
function postgresHost(address: string): string | undefined {
	if (!isPostgres(address)) return undefined;
	// `URL` refuses a user without a host, which the driver allows.
	const url = new URL(URL.canParse(address) ? address : address.replace(/\/\/.*?@\//, '///'));
	const host = url.searchParams.getAll('host').at(-1) || decodeURIComponent(url.hostname) || process.env.PGHOST;
	return !host || host.startsWith('/') ? 'localhost' : host.toLowerCase();
}

export const compileSql: Compiler = (field, context) => {
	const fields = field.read(schema);
	const connection = new FieldTemplate(field.at('connection'), context);
	if (connection.firstArgument) throw connection.field.problem('an argument may not choose the database');
	if (/^(?!postgres(ql)?:|sqlite:)\w+:\/\//i.test(connection.text))
		throw connection.field.problem('the connection is a SQLite file or a postgres:// URL');
	const query = new FieldTemplate(field.at('query'), context);
	const {uses, verb} = readQuery(query);
	const params = [...templatesIn(field.at('params'), context).values()];
	if (uses.length > 0 && params.length > 0)
		throw field.at('params').problem('use params or placeholders in the query, not both');
	// The same placeholder is the same parameter, so that PostgreSQL infers one type for it.
	const keyOf = ({start, end}: Placeholder) => query.text.slice(start, end).replace(/[\s'"]|,\s*['"]memory/g, '');
	const distinct = new Map(uses.map(use => [keyOf(use), use]));
	const numbers = new Map(Array.from(distinct.keys(), (key, index) => [key, index + 1]));
	const textWith = (mark: string) => query.splice(uses.map(use => ({...use, text: mark + numbers.get(keyOf(use))})));
	const valuesFor = (args: Params) =>
		[...[...distinct.values()].map(({read}) => read(args)), ...params.map(each => each.value(args))].map(
			value => value ?? null,
		);
	const readOnly = fields.readOnly ?? /^(select|with|values|table|show)$/i.test(verb);
	return {
		readOnly,
		effects: networkEffects(readOnly, () => postgresHost(connection.fill({}))),
		timeoutSeconds: fields.timeout,
		async execute(args, {signal, limit, workspace}) {
			const address = connection.fill(args);
			const values = valuesFor(args);
			if (values.some(value => typeof value === 'string' && value.includes('\0')))
				throw new Error('An argument cannot hold a NUL character.');
			const common = {readOnly, room: limit - 100, seconds: fields.timeout};
			if (isPostgres(address)) {
				const {runOnPostgres} = await import('./postgres.ts');
				return describe(await runOnPostgres(address, {...common, text: textWith('$'), values}, signal), readOnly);
			}
			if (/^(?!sqlite:)\w+:\/\//i.test(address)) throw new Error('The connection is neither SQLite nor PostgreSQL.');
			const {runOnSqlite} = await import('./sqlite.ts');
			const location = workspace.locate(address.replace(/^sqlite:(\/\/)?/i, ''));
			const plain = values.map(value => (value && typeof value === 'object' ? asText(value) : value));
			return describe(await runOnSqlite(location, {...common, text: textWith('?'), values: plain}, signal), readOnly);
		},
	};
};
