import path from 'node:path';
import fs from 'fs-extra';
import sqlite from 'node-sqlite3-wasm';
import {expect, test} from 'vitest';
import {openEditor} from '../servers/support.ts';
import {cliPath, setUp} from '../support/cli.ts';
import {declare} from '../support/declared.ts';
import {calls} from '../support/server.ts';

/** Puts files of the same names in `dist`, none of which this build could use. */
function fillWithAnotherBuild(dist) {
	const names = fs.readdirSync(path.dirname(cliPath), {recursive: true});
	for (const name of names.filter(each => /\.(pack|cjs|wasm)$/.test(each)))
		fs.outputFileSync(path.join(dist, name), 'another build');
}

const changes = {
	deleted: dist => fs.removeSync(path.dirname(dist)),
	'rebuilt in place'(dist) {
		fs.emptyDirSync(dist);
		fillWithAnotherBuild(dist);
	},
	'upgraded as npm does'(dist) {
		const [installed, retired] = [path.dirname(dist), `${path.dirname(dist)}-retired`];
		fs.renameSync(installed, retired);
		fillWithAnotherBuild(dist);
		fs.removeSync(retired);
	},
};

/** A server that runs from its own copy of `dist`, and has not yet loaded anything that a session needs. */
async function runningFromCopy(replies, files) {
	const folder = await setUp(replies, files);
	const dist = path.join(folder.root, 'inkling/dist');
	fs.copySync(path.dirname(cliPath), dist, {filter: file => !/dist\/(types|library)$/.test(file)});
	const run = (args, options) => folder.run(args, {...options, program: path.join(dist, 'cli.cjs')});
	const editor = await openEditor({...folder, run}, {args: ['--trust', '--mode', 'full']});
	const results = () => folder.server.requests.at(-1).body.messages.filter(({role}) => role === 'tool');
	return {...folder, ...editor, dist, results, cacheRoot: path.join(folder.home, '.cache/inkling/code')};
}

test.each(Object.keys(changes))('a server whose folder is %s still loads its own chunks and assets', async change => {
	const needsEveryAsset = calls(['run_command', {command: 'echo parsed'}], ['query', {}], ['module', {}]);
	const inkling = await runningFromCopy([needsEveryAsset, 'Done.'], {
		...declare({sql: {connection: 'a.db', query: 'SELECT 6 * 7 AS answer'}}, {}, 'query'),
		'.inkling/tools/module.mjs': "export default {name: 'module', description: 'd', execute: () => 'imported'};",
	});
	const database = new sqlite.Database(inkling.at('a.db'));
	database.exec('CREATE TABLE t (x)');
	database.close();

	changes[change](inkling.dist);
	expect(await inkling.prompt(await inkling.start(), 'go')).toBe('end_turn');
	expect(inkling.results().map(({content}) => content)).toEqual([
		expect.stringMatching(/^parsed/),
		'[{"answer":42}]',
		'imported',
	]);

	inkling.running.child.stdin.end();
	expect((await inkling.running).code).toBe(0);
	expect(fs.readdirSync(inkling.cacheRoot, {recursive: true}).filter(name => name.includes('assets-'))).toEqual([]);
});

test('a replaced build leaves the cache of its successor alone', async () => {
	const {dist, cacheRoot, running} = await runningFromCopy();
	changes.deleted(dist);
	fs.ensureDirSync(path.join(cacheRoot, 'successor'));
	running.child.stdin.end();
	await running;
	expect(fs.readdirSync(cacheRoot)).toEqual(['successor']);
});
