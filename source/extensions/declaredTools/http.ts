import * as z from 'zod/mini';
import {send, textOf} from '../../base/http.ts';
import {isRecord} from '../../base/json.ts';
import {head} from '../../base/text.ts';
import type {Params} from '../../toolkit/styles.ts';
import {toolOutput} from '../../toolkit/tool.ts';
import type {Field} from './field.ts';
import {type Compiler, type Scope, scalarMap, timeout} from './resource.ts';
import {asText, Template, textMap} from './template.ts';

const methods = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'];
const redirectLimit = 5;

const schema = z.strictObject({
	url: z.string(),
	method: z._default(z.pipe(z.string().check(z.toUpperCase()), z.enum(methods)), 'GET'),
	query: scalarMap,
	headers: scalarMap,
	body: z.optional(z.unknown()),
	form: scalarMap,
	timeout,
});

function compileUrl(template: Template): (args: Params) => URL {
	const {field, firstArgument} = template;
	const shape = template.map(({source, start}) => (source === 'get' ? '\0' : start === 0 ? 'http://host' : 'x'));
	if (!/^https?:\/\/[^/?#]/i.test(shape)) throw field.problem('the url must start with http:// or https://');
	if (/^https?:\/\/[^/?]*\0/i.test(shape))
		throw field.problem('an argument may not choose the host; put it after the / that starts the path');
	return args => {
		const address = template.map(({source, read, start}) => {
			const text = asText(read(args));
			if (start === 0) return template.text.includes('}}/') ? text.replace(/\/$/, '') : text;
			// An empty segment names the parent, and some servers decode %2F before they resolve dots.
			const isInPath = source === 'get' && !/[?#]/.test(template.text.slice(0, start));
			if (isInPath && (text === '' || /(^|[/\\])\.\.?([/\\;]|$)/.test(text)))
				throw new Error(`"${text}" cannot be part of a URL's path.`);
			return encodeURIComponent(text);
		});
		const base = template.placeholders[0]?.start === 0 ? asText(template.placeholders[0].read(args)) : address;
		if (!/^https?:\/\/[^/?#]/i.test(base) || !URL.canParse(address))
			throw new Error(`${head(template.text, firstArgument?.start ?? 200)} does not give an http or https URL.`);
		return new URL(address);
	};
}

function compileJson(field: Field, scope: Scope): (args: Params) => unknown {
	if (!isRecord(field.value) && !Array.isArray(field.value)) {
		const template = new Template(field, scope);
		return args => template.value(args);
	}
	const members = field.entries().map(([key, member]) => [key, compileJson(member, scope)] as const);
	if (Array.isArray(field.value)) return args => members.map(([, fill]) => fill(args));
	return args => Object.fromEntries(members.map(([key, fill]) => [key, fill(args)]));
}

function compileBody(field: Field, scope: Scope): ((args: Params) => {type: string; text: string}) | undefined {
	const [body, form] = [field.at('body'), field.at('form')];
	if (form.value) {
		if (body.value !== undefined) throw form.problem('give a body or a form, not both');
		const fill = textMap(form, scope);
		return args => ({type: 'application/x-www-form-urlencoded', text: String(new URLSearchParams(fill(args)))});
	}
	if (body.value === undefined) return undefined;
	const template = typeof body.value === 'string' ? new Template(body, scope) : undefined;
	if (template?.firstArgument && !template.only)
		throw body.problem('an argument cannot be spliced into a text body; write the body as a mapping, sent as JSON');
	const fill = compileJson(body, scope);
	return args => {
		const value = fill(args);
		return {type: typeof value === 'string' ? 'text/plain; charset=utf-8' : 'application/json', text: asText(value)};
	};
}

export const compile: Compiler = (field, scope) => {
	const {method, timeout} = field.read(schema);
	const urlFor = compileUrl(new Template(field.at('url'), scope));
	const queryFor = textMap(field.at('query'), scope);
	const headersFor = textMap(field.at('headers'), scope);
	const bodyFor = compileBody(field, scope);
	const readOnly = method === 'GET' || method === 'HEAD';
	if (readOnly && bodyFor) throw field.problem(`a ${method} request has no body; set the method`);
	for (const [name, member] of field.at('headers').entries()) {
		if (/^(x-forwarded-)?host$|^x-(http-)?method/i.test(name) && new Template(member, scope).firstArgument)
			throw member.problem(`an argument may not set the ${name} header`);
	}
	return {
		readOnly,
		timeoutSeconds: timeout,
		async execute(args, {signal, limit}) {
			let url = urlFor(args);
			const query = String(new URLSearchParams(queryFor(args)));
			if (query) url.search += (url.search ? '&' : '') + query;
			const body = bodyFor?.(args);
			const headers = {'user-agent': 'inkling', ...(body && {'content-type': body.type}), ...headersFor(args)};
			for (let redirects = 0; ; redirects++) {
				const response = await send(url.href, {method, headers, body: body?.text, signal});
				const {statusCode = 0, statusMessage, headers: received} = response;
				const next = statusCode >= 300 && statusCode < 400 && received.location && new URL(received.location, url);
				if (next && readOnly && next.origin === url.origin && redirects < redirectLimit) {
					response.destroy();
					url = next;
					continue;
				}
				const room = limit - 200;
				const content = await textOf(response, room);
				const failed = statusCode >= 300;
				const text = [
					(failed || !content) && `HTTP ${statusCode} ${head(statusMessage ?? '', 40)}`,
					next && 'The redirect was not followed.',
					head(content, room),
					content.length > room && `[The response was cut at ${room} characters.]`,
				]
					.filter(Boolean)
					.join('\n');
				return toolOutput({text, failed, display: {kind: 'output', text}});
			}
		},
	};
};
