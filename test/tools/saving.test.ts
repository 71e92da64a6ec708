import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import {setTimeout as sleep} from 'node:timers/promises';
import {describe, expect, test} from 'vitest';
import {saveFile} from '../../source/files/save.ts';
import {projectWith} from '../support/assistant.ts';
import {runCli, setUp} from '../support/cli.ts';
import {needs, scratch} from '../support/scratch.ts';
import {call, calls, scriptedServer} from '../support/server.ts';
import {settle} from '../undo/support.ts';

const conflict = 'was changed by someone else';

describe.each([
	['a file', false],
	['a file with another hard link', true],
])('%s', (_, isLinked) => {
	test.each([
		['in place, at the same size', ({write}) => write('f', 'own'), 'own'],
		['by appending', ({at}) => fs.appendFileSync(at('f'), ' more'), 'old more'],
		['by truncating', ({write}) => write('f', 'o'), 'o'],
		['by removing it', ({at}) => fs.rmSync(at('f')), undefined],
	])('that was saved meanwhile %s is left alone', (_, save, kept) => {
		const folder = scratch({f: 'old'});
		const {at, exists, read, project} = folder;
		if (isLinked) fs.linkSync(at('f'), at('../twin'));
		save(folder);
		const change = {file: at('f'), label: 'f', bytes: Buffer.from('new'), replaces: Buffer.from('old')};
		expect(() => saveFile(change)).toThrow(conflict);
		expect(exists('f') ? read('f') : undefined).toBe(kept);
		expect(fs.readdirSync(project)).toEqual(kept ? ['f'] : []);
	});

	test('keeps every edit that two instances report, and they refuse the others', async () => {
		const names = ['a', 'b'].map(side => Array.from({length: 50}, (_, index) => `${side}${index};`));
		const folder = await setUp([], {f: names.flat().join('\n')});
		if (isLinked) fs.linkSync(folder.at('f'), folder.at('../twin'));
		let started = 0;
		const reported = await Promise.all(
			names.map(async own => {
				const edits = own.map(name => ['edit_file', {file: 'f', old_text: name, new_text: name.toUpperCase()}]);
				const together = async () => {
					started++;
					while (started < 2) await sleep(1);
					return calls(...edits);
				};
				const server = await scriptedServer([together, 'Done.']);
				await runCli(['-p', 'go'], folder, {env: {OPENAI_BASE_URL: server.url}});
				const results = server.requests[1].body.messages.filter(({role}) => role === 'tool');
				expect(results.filter(({content}) => !/^Changed f|someone else/.test(content))).toEqual([]);
				return own.map((name, index) => (results[index].content.startsWith('Changed') ? name.toUpperCase() : name));
			}),
		);
		expect(folder.read('f')).toBe(reported.flat().join('\n'));
		expect(folder.read('f')).toMatch(/[AB]/);
		expect(fs.readdirSync(folder.project)).toEqual(['f']);
	});
});

test('a file that was made meanwhile is not replaced', () => {
	const {at, read, project} = scratch({f: 'own'});
	expect(() => saveFile({file: at('f'), label: 'f', bytes: Buffer.from('new'), replaces: undefined})).toThrow(conflict);
	expect([read('f'), fs.readdirSync(project)]).toEqual(['own', ['f']]);
});

test('the lock of a killed instance is taken over', async () => {
	const {use, read, project} = projectWith({f: 'old', '.inkling-writelock.tmp': ''});
	await use('write_file', {file: 'f', content: 'new'});
	expect([read('f'), fs.readdirSync(project)]).toEqual(['new', ['f']]);
});

test.each([
	['edit_file', {f: 'old\n'}, {old_text: 'old', new_text: 'new'}],
	['write_file', {f: 'old\n'}, {content: 'new\n'}],
	['write_file', {}, {content: 'new\n'}],
	['create_file', {}, {content: 'new\n'}],
	['delete_file', {f: 'old\n'}, {}],
])('%s of %j spares a save made while its approval is open', async (tool, files, args) => {
	const {use, assistant, write, read} = projectWith(files, {mode: 'ask'});
	const {approvals} = assistant.permissions;
	approvals.attach();
	assistant.events.subscribe(event => {
		if (event.type !== 'approval') return;
		write('f', 'old\nown\n');
		approvals.answer(event.request.callId, {choice: 'once'});
	});
	expect((await use(tool, {file: 'f', ...args})).text).toContain(conflict);
	expect(read('f')).toBe('old\nown\n');
	expect((await use(tool, {file: 'f', ...args})).text).not.toContain(conflict);
});

test.for([
	['its own ACL', 'chmod 600 f; setfacl -m u:1234:rw f'],
	['no ACL, in a folder that gives new files one', 'chmod 660 f; setfacl -d -m u:1234:rw .'],
	['an extended attribute', 'setfattr -n user.origin -v mine f'],
	['the set-user-id bit', 'chmod 4755 f'],
])('a file with %s is the same after an edit, an undo and a redo', async ([, prepare], context) => {
	for (const program of ['setfacl', 'setfattr']) needs(context, program);
	const script = [call('edit_file', {file: 'f', old_text: 'old', new_text: 'new'}), 'Done.'];
	const {run, read, project} = await setUp(script, {f: 'old'});
	const shell = command => execFileSync('sh', ['-ec', command], {cwd: project, encoding: 'utf8'});
	const access = () => shell('stat -c %a f; getfattr -d -m - f');
	shell(prepare);
	const before = access();
	for (const [args, content] of [
		[['-p', 'go'], 'new'],
		[['undo'], 'old'],
		[['redo'], 'new'],
	]) {
		await run(args);
		expect([read('f'), access()]).toEqual([content, before]);
	}
});

test('files that are restored together each keep their own attributes', async context => {
	for (const program of ['setfacl', 'setfattr']) needs(context, program);
	const names = ['acl', 'plain', 'sub/acl', 'sub/plain', 'tagged'];
	const edits = names.map(file => ['edit_file', {file, old_text: 'old', new_text: 'new'}]);
	const files = Object.fromEntries(names.map(name => [name, `old ${name}`]));
	const {run, read, project} = await setUp([calls(...edits), 'Done.'], files);
	const shell = command => execFileSync('sh', ['-ec', command], {cwd: project, encoding: 'utf8'});
	const access = () => shell(`ls -A . sub; stat -c %a ${names.join(' ')}; getfattr -d -m - ${names.join(' ')}`);
	shell('setfacl -m u:1234:rw acl; setfacl -m u:5678:r sub/acl; setfacl -d -m u:1234:rw .');
	shell('setfattr -n user.origin -v mine tagged; chmod 4755 sub/plain');
	const before = access();
	for (const [args, word] of [
		[['-p', 'go'], 'new'],
		[['undo'], 'old'],
		[['redo'], 'new'],
	]) {
		// A file that has only just changed is left out of a batch.
		await settle();
		await run(args);
		expect([names.map(name => read(name)), access()]).toEqual([names.map(name => `${word} ${name}`), before]);
	}
});
