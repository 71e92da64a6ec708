import fs from 'fs-extra';
import {describe, expect, test} from 'vitest';
import {assistantIn, projectWith} from '../support/assistant.ts';
import {scratch} from '../support/scratch.ts';

const permitted = async ({use}, name, file) => (await use(name, {file, content: 'x'})).status !== 'refused';

test.each([
	['plan', [true, false, false, false]],
	['ask', [true, false, false, false]],
	['edit', [true, true, true, false]],
	['auto', [true, true, true, true]],
	['full', [true, true, true, true]],
])('%s mode, with nobody to ask', async (mode, expected) => {
	const project = projectWith({}, {mode});
	const names = ['read_file', 'create_file', 'write_file', 'delete_file'];
	expect(await Promise.all(names.map(name => permitted(project, name, 'a')))).toEqual(expected);
});

describe('below full', () => {
	test.each([
		'../app-old/x',
		'out/x',
		'out/new/deep',
		'dangling',
		'~/x',
		'.git/hooks/x',
		'a/.GIT/config',
		'.inkling/x',
		'.claude/x',
		'.mcp.json',
		'hooks/x',
	])('writing %s asks', async file => {
		const project = projectWith(
			{'../app-old/x': '', '.git/hooks/x': ''},
			{mode: 'auto', permissions: {allow: ['Edit(**)', 'write_file']}},
		);
		for (const [link, target] of [
			['out', '../app-old'],
			['dangling', '../nowhere'],
			['hooks', '.git/hooks'],
		])
			fs.symlinkSync(target, project.at(link));
		expect(await permitted(project, 'write_file', file)).toBe(false);
		project.assistant.permissions.mode = 'full';
		expect(await permitted(project, 'write_file', file)).toBe(true);
	});

	test.each([
		['.env', false],
		['a/.env.local', false],
		['id_rsa', false],
		['innocent', false],
		['.env.example', true],
		['id_rsa.pub', true],
	])('reading %s: %s', async (file, expected) => {
		const project = projectWith({'.env': ''}, {mode: 'auto'});
		fs.symlinkSync('.env', project.at('innocent'));
		expect(await permitted(project, 'read_file', file)).toBe(expected);
	});

	test('a rule that names such a place opens it', async () => {
		const project = projectWith({}, {permissions: {allow: ['Read(.env)', 'Edit(../lib/**)']}});
		expect(await permitted(project, 'read_file', '.env')).toBe(true);
		expect(await permitted(project, 'write_file', '../lib/a')).toBe(true);
		expect(await permitted(project, 'write_file', '../lib/.git/config')).toBe(false);
	});
});

test('deny wins, in full mode too, and through a link', async () => {
	const project = projectWith(
		{'src/a': ''},
		{mode: 'full', permissions: {allow: ['Edit(src/**)'], deny: ['Edit(src/**)', 'read_file']}},
	);
	fs.symlinkSync('src', project.at('alias'));
	for (const [name, file] of [
		['write_file', 'alias/a'],
		['delete_file', 'src/a'],
		['read_file', 'b'],
	]) {
		expect(await permitted(project, name, file)).toBe(false);
	}
});

test('in the home folder the default is ask, and start-up files always ask', async () => {
	const folder = scratch();
	const atHome = mode => assistantIn({...folder, project: folder.home}, {mode});
	expect(atHome().assistant.permissions.mode).toBe('ask');
	for (const file of ['.bashrc', '.ssh/config', '.config/inkling/settings.json']) {
		expect(await permitted(atHome('auto'), 'write_file', file)).toBe(false);
	}
});

test('always adds a rule that matches next time, and no carries a reason', async () => {
	const {assistant, use, events} = projectWith({}, {mode: 'ask'});
	const {approvals} = assistant.permissions;
	const answers = [{choice: 'always'}, {choice: 'no', reason: 'use c instead'}];
	approvals.attach();
	assistant.events.subscribe(
		event => event.type === 'approval' && approvals.answer(event.request.callId, answers.shift()),
	);
	for (const content of ['1', '2'])
		expect((await use('write_file', {file: '(a)[id]/*.ts', content})).status).toBe('done');
	expect((await use('write_file', {file: '(a)[id]/b.ts', content: ''})).text).toBe('The user said no: use c instead');
	expect(events.filter(event => event.type === 'approval')).toHaveLength(2);
});

test.each(['~/link/data/**', '~/link/data', '~/link/data/a', 'alias/*'])(
	'Read(%s), which goes through a link, denies what it leads to',
	async pattern => {
		const project = projectWith({'data/a': 'hidden', b: ''}, {permissions: {deny: [`Read(${pattern})`]}});
		fs.symlinkSync(project.project, `${project.home}/link`);
		fs.symlinkSync('data', project.at('alias'));
		expect([await permitted(project, 'read_file', 'data/a'), await permitted(project, 'read_file', 'b')]).toEqual([
			false,
			true,
		]);
		expect((await project.use('search', {pattern: 'hidden'})).text).not.toContain('hidden');
	},
);

test('an allow rule does not follow a link out of the project', async () => {
	const project = projectWith({'../other/a': ''}, {permissions: {allow: ['Edit(docs/**)']}});
	fs.symlinkSync('../other', project.at('docs'));
	for (const file of ['docs/a', '../other/a']) expect(await permitted(project, 'write_file', file)).toBe(false);
});

test('a start-up file or credential that is linked into the project still asks', async () => {
	const project = projectWith({bashrc: '', netrc: '', notes: ''});
	for (const name of ['bashrc', 'netrc']) fs.symlinkSync(project.at(name), `${project.home}/.${name}`);
	expect(await permitted(project, 'write_file', 'bashrc')).toBe(false);
	expect(await permitted(project, 'read_file', 'netrc')).toBe(false);
	expect(await permitted(project, 'write_file', 'notes')).toBe(true);
});

test.each(['.env', 'site.key', 'denied'])('an edit that misses does not quote %s', async file => {
	const {use} = projectWith({[file]: 'PASSWORD=hunter2\n'}, {permissions: {deny: ['Read(denied)']}});
	const {text} = await use('edit_file', {file, old_text: 'PASSWORD=x', new_text: ''});
	expect(text).toBe(`old_text is not in ${file}. Read the file first.`);
});
