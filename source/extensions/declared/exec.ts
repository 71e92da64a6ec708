import * as z from 'zod/mini';
import {commandLine} from '../../protocol/text.ts';
import type {Params} from '../../toolkit/styles.ts';
import type {Field} from './field.ts';
import {type Launch, programAction} from './launch.ts';
import {type Compiler, type Scope, scalarList, scalarMap, timeout} from './resource.ts';
import {shellLaunch} from './shell.ts';
import {asText, Template} from './template.ts';
import {assertOperand, isCodePosition} from './words.ts';

const text = z.optional(z.string().check(z.minLength(1)));
const schema = z.strictObject({command: text, script: text, args: scalarList, env: scalarMap, stdin: text, timeout});

function directLaunch(field: Field, scope: Scope): (args: Params) => Launch {
	const members = field.at('args').entries();
	const templates = [field.at('command'), ...members.map(([, member]) => member)].map(
		member => new Template(member, scope),
	);
	const written = templates.map(each => each.text);
	for (const [index, each] of templates.entries()) {
		if (each.firstArgument && isCodePosition(written.slice(0, index)))
			throw each.field.problem('an argument here would be run as code; pass it in a later entry, or through env');
	}
	return args => {
		const [file = '', ...rest] = templates.flatMap((each, index) => {
			const value = each.value(args);
			const words = (Array.isArray(value) ? value : value === undefined ? [] : [value]).map(asText);
			if (each.firstArgument && !each.text.startsWith('-'))
				for (const word of words) assertOperand(word, written.slice(0, index));
			return words;
		});
		return {file, args: rest};
	};
}

export const compile: Compiler = (field, scope) => {
	const {command, script, args, stdin, timeout} = field.read(schema);
	if (!command === !script || (script && args))
		throw field.problem('exec takes either a command, with or without args, or a script');
	const launch = args
		? directLaunch(field, scope)
		: shellLaunch(new Template(field.at(script ? 'script' : 'command'), scope));
	const input = stdin ? new Template(field.at('stdin'), scope) : undefined;
	if (input?.firstArgument && command && isCodePosition(args ? [command, ...args.map(String)] : command.split(/\s+/)))
		throw input.field.problem(`${command} would run its input as code, so an argument cannot go there`);
	return {
		...programAction(field, scope, timeout, values => ({...launch(values), input: input?.fill(values)})),
		command: args ? commandLine([command, ...args].map(asText)) : (script ?? command),
	};
};
