import fs from 'fs-extra';
import {describe, expect, test} from 'vitest';
import {projectWith} from '../support/assistant.ts';

const latin1 = text => Buffer.from(text, 'latin1');
const utf16 = text => Buffer.from(`\ufeff${text}`, 'utf16le');

test('create_file makes folders, and refuses to replace different content', async () => {
	const {use, read} = projectWith();
	const create = async content => (await use('create_file', {file: 'a/b/c.txt', content})).status;
	expect([await create('$& one'), await create('$& one'), await create('two')]).toEqual(['done', 'done', 'failed']);
	expect(read('a/b/c.txt')).toBe('$& one');
});

describe('write_file', () => {
	test.each([
		['CRLF', 'a\r\nb\r\n', 'a\nx\nb\n', 'a\r\nx\r\nb\r\n'],
		['mixed ends', 'a\r\nb\nc\r\n', 'a\nB\nc\nd\n', 'a\r\nB\nc\r\nd\r\n'],
		['CR', 'a\rb\r', 'a\nc\n', 'a\rc\r'],
		['a BOM', '\ufeffa\n', 'b\n', '\ufeffb\n'],
		['UTF-16', utf16('é\r\n'), 'é\n😀\n', utf16('é\r\n😀\r\n')],
		['UTF-16BE', utf16('a\n').swap16(), 'b\n', utf16('b\n').swap16()],
		['unreadable bytes', latin1('caf\xe9\nb\n'), 'caf\ufffd\nc\n', latin1('caf\xe9\nc\n')],
	])('keeps %s', async (_, before, content, after) => {
		const {use, bytes} = projectWith({f: before});
		await use('write_file', {file: 'f', content});
		expect(bytes('f')).toEqual(Buffer.from(after));
	});

	test('refuses to mix encodings', async () => {
		const {use, bytes} = projectWith({f: latin1('caf\xe9\n')});
		expect((await use('write_file', {file: 'f', content: 'café!\n'})).text).toContain('not UTF-8');
		expect(bytes('f')).toEqual(latin1('caf\xe9\n'));
	});

	test('keeps the mode, links and hard links, and leaves no other file', async () => {
		const {use, at, read, project} = projectWith({run: 'old', shared: 'old and long'});
		fs.chmodSync(at('run'), 0o755);
		fs.symlinkSync('run', at('link'));
		fs.linkSync(at('shared'), at('twin'));
		for (const file of ['link', 'shared']) await use('write_file', {file, content: 'new'});
		expect([read('run'), read('twin'), fs.readlinkSync(at('link'))]).toEqual(['new', 'new', 'run']);
		expect(fs.statSync(at('run')).mode & 0o777).toBe(0o755);
		expect(fs.readdirSync(project)).toEqual(['link', 'run', 'shared', 'twin']);
	});

	test('refuses after the user has saved, until the file is read again', async () => {
		const {use, write, read} = projectWith({f: 'one'});
		await use('read_file', {file: 'f'});
		write('f', 'two');
		expect((await use('write_file', {file: 'f', content: 'x'})).text).toContain('Read it again');
		await use('read_file', {file: 'f'});
		await use('write_file', {file: 'f', content: 'x'});
		expect(read('f')).toBe('x');
	});

	test('refuses when only a part was read, until the pages add up', async () => {
		const {use} = projectWith({f: '1\n2\n3\n'});
		expect((await use('read_file', {file: 'f', limit: 2})).text).toBe('1\n2\n[Lines 1-2. Read on with offset 3.]');
		expect((await use('write_file', {file: 'f', content: 'x'})).text).toContain('only a part');
		await use('read_file', {file: 'f', offset: 3});
		expect((await use('write_file', {file: 'f', content: 'x'})).status).toBe('done');
	});
});

test.each([
	['a BOM and CRLF', '\ufeffa\r\nb', 'a\nb'],
	['UTF-16', utf16('é😀\r\n'), 'é😀\n'],
	['nothing', '', '[The file is empty.]'],
	['binary', Buffer.from([1, 0, 2]), expect.stringContaining('binary')],
])('read_file of %s', async (_, content, text) => {
	expect((await projectWith({f: content}).use('read_file', {file: 'f'})).text).toEqual(text);
});

test('read_file lists a folder', async () => {
	expect((await projectWith({b: '', 'a/c': ''}).use('read_file', {file: '.'})).text).toBe('a/\nb');
});

test('delete_file removes a link but not its target, and never a folder', async () => {
	const {use, at, exists} = projectWith({'../outside': '', 'folder/f': ''}, {mode: 'auto'});
	fs.symlinkSync('../outside', at('link'));
	expect((await use('delete_file', {file: 'link'})).status).toBe('done');
	expect((await use('delete_file', {file: 'folder'})).status).toBe('failed');
	expect(['link', '../outside', 'folder/f'].map(exists)).toEqual([false, true, true]);
});

test('a read that was cut on its way to the model does not count as the whole file', async () => {
	const content = 'line\n'.repeat(5000);
	const {use, assistant, read} = projectWith({f: content});
	assistant.plugins.add({afterCall: async () => 'a long note '.repeat(1000)});
	await use('read_file', {file: 'f'});
	expect((await use('write_file', {file: 'f', content: 'new'})).text).toContain('only a part');
	expect(read('f')).toBe(content);
});
