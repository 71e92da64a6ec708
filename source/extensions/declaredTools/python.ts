import path from 'node:path';
import {parser} from '@lezer/python';
import * as z from 'zod/mini';
import {programAction} from './launch.ts';
import {type Compiler, scalarMap, timeout} from './resource.ts';
import {asText, Template} from './template.ts';

const schema = z.strictObject({
	script: z.string(),
	interpreter: z._default(z.string(), 'python3'),
	env: scalarMap,
	timeout,
});

// `-c` would import from the working folder, where a json.py could run in place of the real one, untrusted.
const bootstrap = `import sys
sys.path[:] = [folder for folder in sys.path if folder]
import json
job = json.loads(sys.stdin.buffer.read())
sys.path.append(job["folder"])
exec(compile(job["code"], "script", "exec"), {"__name__": "__main__", "__arguments__": job["values"]})`;

export const compile: Compiler = (field, scope) => {
	const {interpreter, timeout} = field.read(schema);
	const script = new Template(field.at('script'), scope);
	const masked = script.masked();
	const tree = parser.parse(masked);
	const uses = script.placeholders.flatMap(placeholder => {
		const {start, end, read} = placeholder;
		const node = tree.resolveInner(start, 1);
		if (node.name === 'Comment') return [];
		const around = masked.slice(node.from, start) + masked.slice(end, node.to);
		if (node.name === 'VariableName' && !around && node.parent?.name !== 'FormatReplacement') return [placeholder];
		if (node.name === 'String' && /^[ru]?(''|""|'{6}|"{6})$/i.test(around) && node.parent?.name !== 'ContinuedString')
			return [{...placeholder, start: node.from, end: node.to, read: (args: object) => asText(read(args))}];
		throw script.field.problem(
			'a placeholder must be a whole string literal or stand alone; assign it to a variable, and use that here',
			start,
		);
	});
	const code = script.splice(uses.map((use, index) => ({...use, text: `(__arguments__[${index}])`})));
	const folder = path.join(scope.root, 'resources');
	return programAction(field, scope, timeout, args => ({
		file: interpreter,
		// Without -B, importing a helper would write a cache beside it, and the project would need trusting again.
		args: ['-B', '-u', '-X', 'utf8', '-c', bootstrap],
		input: JSON.stringify({code, folder, values: uses.map(({read}) => read(args))}),
	}));
};
