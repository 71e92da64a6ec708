import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {load} from '../support/declared.ts';
import {call, calls} from '../support/server.ts';

const plain = name => `{name: '${name}', description: 'd', readOnly: true, execute: () => '${name} ran'}`;

test('the CLI loads objects, classes and packages, with our libraries and their own helpers', async () => {
	const {run, server} = await setUp([calls(['shout', {text: 'hi'}], ['packed', {}], ['classy', {}]), 'ok'], {
		'.inkling/tools/lib/loud.mjs': 'export const loud = await Promise.resolve(text => text.toUpperCase());',
		'.inkling/tools/shout.js': `\ufeffimport {createNamedTool} from 'inkling';\r
			import {z} from 'zod';
			import {loud} from './lib/loud.mjs';
			export default createNamedTool({name: 'shout', description: 'd', readOnly: true,
				parameters: z.object({text: z.string()}), execute: ({text}) => loud(text)});`,
		'.inkling/tools/kit.mjs': `import {BaseTool, ToolPackage} from 'inkling';
			export const packed = ${plain('packed')};
			export class Kit extends ToolPackage { constructor() { super([packed]); } tutorial() { return 'Pack well.'; } }
			export class Classy extends BaseTool { name = 'classy'; description = 'd'; readOnly = true; execute() { return 7; } }
			export const unrelated = 1;`,
	});
	const {code, stderr} = await run(['--trust', 'go']);
	expect(stderr).not.toMatch(/Skipped|Warning/);
	expect(code).toBe(0);
	const {messages} = server.requests[1].body;
	expect(messages.slice(-3).map(message => message.content)).toEqual(['HI', 'packed ran', '7']);
	expect(messages[0].content).toContain('Pack well.');
});

test('a module does not run before it is trusted, and its tool asks unless it is read-only', async () => {
	const {run, exists} = await setUp(['a', call('risky', {}), 'b'], {
		'.inkling/tools/a.mjs': `import fs from 'node:fs'; fs.writeFileSync('ran', '');
			export default {name: 'risky', description: 'd', execute() {}};`,
	});
	expect((await run(['go'])).stderr).toContain('module .inkling/tools/a.mjs');
	expect(exists('ran')).toBe(false);
	expect((await run(['--trust', 'go'])).code).toBe(3);
	expect(exists('ran')).toBe(true);
});

test.for([
	['\n\nconst = 1;', /bad.mjs:3: Unexpected token/],
	['\nthrow new Error("no luck");', /bad.mjs:2: no luck/],
	['export default {name: "a", description: "d", run() {}};', /bad.mjs: Tool 'a' must have an execute/],
	[`export default ${plain('read_file')};`, /bad.mjs: Tool 'read_file' is already registered/],
])('%j is reported, and the others load', async ([text, expected]) => {
	const {warnings, use} = await load({
		'.inkling/tools/bad.mjs': text,
		'.inkling/tools/good.mjs': `export default [${plain('good')}];`,
	});
	expect(warnings).toMatch(expected);
	expect((await use('good', {})).text).toBe('good ran');
});

test("what a module prints stays out of a pipe's answer, which still arrives whole", async () => {
	const answer = 'word '.repeat(60_000).trim();
	const {run} = await setUp([call('noisy', {}), answer], {
		'.inkling/tools/noisy.mjs': `console.log('loading');
			export default {name: 'noisy', description: 'd', readOnly: true, execute: () => console.log('running')};`,
	});
	const {stdout, stderr} = await run(['--trust', '--output-format', 'json', 'go']);
	expect(JSON.parse(stdout).result).toBe(answer);
	expect(stderr).toMatch(/loading\n.*running\n/s);
});
