import path from 'node:path';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {setUp} from '../support/cli.ts';

const answered = {code: 0, stdout: 'Hello.\n'};

/** A project in which one question has filled the cache. */
async function afterOneRun() {
	const folder = await setUp(Array(10).fill('Hello.'));
	const ask = () => folder.run(['-p', 'hi']);
	await ask();
	const root = path.join(folder.home, '.cache/inkling/code');
	const cache = path.join(root, fs.readdirSync(root)[0]);
	const files = () => fs.readdirSync(cache).map(name => path.join(cache, name));
	// A cache is replaced by a rename, which gives it a new inode.
	const inodes = () => new Map(files().map(file => [file, fs.statSync(file).ino]));
	return {ask, cache, files, inodes};
}

const middleOf = bytes => bytes.length >> 1;
const flipped = (bytes, at) => bytes.fill(bytes[at] ^ 1, at, at + 1);

test.each([
	['emptied', () => ''],
	['cut short', bytes => bytes.subarray(0, middleOf(bytes))],
	['lengthened', bytes => Buffer.concat([bytes, Buffer.from('more')])],
	['all zeros', bytes => bytes.fill(0)],
	['partly zeros', bytes => bytes.fill(0, middleOf(bytes), Math.min(middleOf(bytes) + 4096, bytes.length - 8))],
	['wrong in one bit', bytes => flipped(bytes, middleOf(bytes))],
	['wrong in its last bit', bytes => flipped(bytes, bytes.length - 1)],
	['mixed with what another writer wrote', (bytes, other) => bytes.fill(other, middleOf(bytes))],
	["another chunk's", (_, other) => other],
])('a cache that is %s is not used, and is written again', async (_, damage) => {
	const {ask, files, inodes} = await afterOneRun();
	const sound = files().map(file => fs.readFileSync(file));
	for (const [index, file] of files().entries())
		fs.writeFileSync(file, damage(Buffer.from(sound[index]), sound.at(index - 1)));
	const damaged = inodes();

	expect(await ask()).toMatchObject(answered);
	const repaired = inodes();
	expect(files().filter(file => repaired.get(file) === damaged.get(file))).toEqual([]);
	expect(await ask()).toMatchObject(answered);
});

test('a sound cache is used as it is', async () => {
	const {ask, cache, inodes} = await afterOneRun();
	const before = inodes();
	expect(await ask()).toMatchObject(answered);
	// Only this chunk is sure to stay: a slow run may add to the others.
	const main = path.join(cache, 'main.js');
	expect(inodes().get(main)).toBe(before.get(main));
});

test('runs that write the cache at once all answer, and so does the next', async () => {
	const {ask, cache} = await afterOneRun();
	fs.removeSync(cache);
	expect(await Promise.all([ask(), ask(), ask(), ask()])).toMatchObject(Array(4).fill(answered));
	expect(await ask()).toMatchObject(answered);
});
