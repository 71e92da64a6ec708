import fs from 'fs-extra';
import {describe, expect, test} from 'vitest';
import {decide} from '../../source/permissions/decide.ts';
import {matchesPath} from '../../source/permissions/pathRules.ts';
import {parseRule} from '../../source/permissions/rules.ts';
import {projectWith} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';

test.each([
	['app/(shop)/**', 'app/(shop)/cart/page.tsx', 'app/shop/page.tsx'],
	['app/(shop)', 'app/(shop)/page.tsx', 'app/shop'],
	['app/(.)photo/*.ts', 'app/(.)photo/a.ts', 'app/.photo/a.ts'],
	['app/(a)/(b)/*', 'app/(a)/(b)/c', 'app/a/b/c'],
	['app/[...slug]/**', 'app/[...slug]/page.tsx', 'app/slug/page.tsx'],
	['app/[[...slug]]/*', 'app/[[...slug]]/page.tsx', 'app/slug/page.tsx'],
	['* (1).pdf', 'd/report (1).pdf', 'report 1.pdf'],
	['*(copy)*', 'a(copy).txt', 'a.txt'],
	['routes/(app)/+page.*', 'routes/(app)/+page.svelte', 'routes/app/page.svelte'],
	['a|b*', 'a|b', 'a'],
	['!a*', '!a', 'b'],
	['"a"*', '"a"', 'a'],
	['@scope/$id.*', '@scope/$id.tsx', 'scope/id.tsx'],
	['*.{js,ts}', 'a.ts', 'a.tsx'],
	['[ab].txt', 'b.txt', 'c.txt'],
	['[!ab].txt', 'c.txt', 'b.txt'],
	['\\*.l?g', '*.log', 'a.log'],
])('Edit(%s) matches %s and not %s', (pattern, ...files) => {
	const rule = parseRule(`Edit(${pattern})`);
	const places = {project: '/p', home: '/h', own: []};
	expect(files.map(file => matchesPath(rule, `/p/${file}`, places))).toEqual([true, false]);
});

test.each([
	['Read(a),Read(b)', 'several rules'],
	['Read(a), Edit, Read(b)', 'several rules'],
	['Bash(git add *) Bash(git commit *)', 'several rules'],
	['Edit(app/(shop)/**);Read(b)', 'several rules'],
	['Read(a),Edit', 'one at a time'],
	['Read( )', 'not a rule'],
	['Edti(a)', 'unknown subject'],
])('%s is refused', (text, cause) => expect(() => parseRule(text)).toThrow(cause));

test.each(['Bash(node -e "f(1),g(2)")', "Bash(echo ':),Read(a')", 'Read(f(a),g(b))', 'Read(1) intro.md)'])(
	'%s is one rule',
	text => expect(parseRule(text).pattern).toBe(text.slice(5, -1)),
);

test('a mistake in a rule stops the run or is reported', async () => {
	const {run, server} = await setUp(['ok']);
	expect(await run(['--deny', 'Edti(a)', '-p', 'go'])).toMatchObject({
		code: 2,
		stderr: expect.stringContaining('"Edti(a)"'),
	});
	expect(server.requests).toEqual([]);
	const {stderr} = await run(['--deny', 'delete_fiel', '--deny', 'edti(a)', '--deny', 'delete_file', '-p', 'go']);
	expect(stderr.match(/\S+(?= does nothing)/g)).toEqual(['delete_fiel', 'edti(a)']);
});

test("Claude Code's rules load quietly, and those with a counterpart hold", async () => {
	const foreign = ['WebFetch(domain:example.com)', 'WebSearch', 'NotebookEdit', 'mcp__files', 'mcp__files__read'];
	const deny = [...foreign, 'Write(a)', 'MultiEdit(b)', 'Grep(c/**)', 'Glob(d)', 'Bash(npm run test:*)'];
	const files = {'.claude/settings.json': JSON.stringify({permissions: {deny}}), 'c/x': 'hit', 'd/x': 'hit', e: 'hit'};
	const {assistant, events, use} = projectWith(files, {mode: 'full'});
	await assistant.ready();
	expect(events).toEqual([]);
	for (const [name, args, status] of [
		['write_file', {file: 'a', content: ''}, 'refused'],
		['write_file', {file: 'b', content: ''}, 'refused'],
		['write_file', {file: 'f', content: ''}, 'done'],
		['run_command', {command: 'npm run test -- x'}, 'refused'],
	])
		expect((await use(name, args)).status).toBe(status);
	expect((await use('search', {pattern: 'hit$'})).text).toMatch(/^e:1:hit\n\[Files that need permission/);
});

test('a pattern with nothing to be tried on restricts the whole tool, and allows nothing', () => {
	const verdict = (mode, permissions) =>
		decide(projectWith({}, {mode, permissions}).assistant.permissions.policy, 'deploy', [{kind: 'opaque'}]).verdict;
	expect([verdict('full', {deny: ['deploy(prod)']}), verdict('edit', {allow: ['deploy(prod)']})]).toEqual([
		'deny',
		'ask',
	]);
});

test.each(['loop', 'missing/../loop'])(
	'a link to %s, which is itself, gets a plain message, and can be deleted',
	async target => {
		const {use, at} = projectWith({}, {mode: 'full'});
		fs.symlinkSync(target, at('loop'));
		for (const name of ['read_file', 'write_file', 'delete_file']) {
			for (const file of name === 'delete_file' ? ['loop/a'] : ['loop', 'loop/a'])
				expect((await use(name, {file, content: ''})).text).toBe(`${at('loop')} leads into a loop of symbolic links.`);
		}
		expect((await use('delete_file', {file: 'loop'})).text).toBe('Deleted loop.');
		fs.symlinkSync(target, at('loop'));
		expect((await use('run_command', {command: 'rm loop'})).status).toBe('done');
	},
);

describe('an event hook', () => {
	function steered(steer, overrides) {
		const project = projectWith({a: '', '.env': '', '../outside': ''}, overrides);
		project.assistant.plugins.add({beforeCall: async () => steer});
		return project;
	}

	test.each([
		['delete_file', {file: 'a'}],
		['write_file', {file: 'b', content: ''}],
		['run_command', {command: 'touch b && echo x > c'}],
	])("spares %s its question, but lifts no rule and not plan mode's ban", async (name, args) => {
		const status = async overrides => (await steered({permission: 'allow'}, overrides).use(name, args)).status;
		expect(await status({mode: 'ask'})).toBe('done');
		for (const overrides of [{mode: 'plan'}, {permissions: {deny: [name]}}, {permissions: {ask: ['Edit', 'Bash']}}])
			expect(await status(overrides)).toBe('refused');
	});

	test.each([
		['read_file', {file: '.env'}],
		['read_file', {file: '../outside'}],
		['write_file', {file: '.git/config', content: ''}],
		['delete_file', {file: '../outside'}],
		['run_command', {command: 'cat .env'}],
		['run_command', {command: 'echo x > .mcp.json'}],
	])('does not open the places that always ask: %s %j', async (name, args) => {
		expect((await steered({permission: 'allow'}).use(name, args)).status).toBe('refused');
	});

	test('forces a question even in full mode, with no "always", and a denial stays one', async () => {
		const overrides = {mode: 'full', permissions: {allow: ['Read'], deny: ['Read(.env)']}};
		const {assistant, use, events} = steered({permission: 'ask', reason: 'audited'}, overrides);
		expect(await use('read_file', {file: 'a'})).toMatchObject({status: 'refused', remedy: 'change the hook that asks'});
		const {approvals} = assistant.permissions;
		approvals.attach();
		assistant.events.subscribe(
			event => event.type === 'approval' && approvals.answer(event.request.callId, {choice: 'once'}),
		);
		expect((await use('read_file', {file: 'a'})).status).toBe('done');
		expect((await use('read_file', {file: '.env'})).status).toBe('refused');
		expect(events.flatMap(event => event.request ?? [])).toMatchObject([
			{reason: 'a hook asks first (audited)', rules: []},
		]);
	});
});
