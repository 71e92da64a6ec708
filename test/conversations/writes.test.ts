import {execFileSync} from 'node:child_process';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {openEditor} from '../servers/support.ts';
import {setUp} from '../support/cli.ts';
import {addressesAt} from '../support/models.ts';
import {needs} from '../support/scratch.ts';
import {openTerminal} from '../support/terminal.ts';

const settings = '../home/.config/inkling/settings.json';
const listing = {'/v1/models': {data: [{id: 'first'}, {id: 'second'}]}};
const filesIn = folder =>
	fs.readdirSync(folder, {recursive: true}).filter(name => fs.statSync(`${folder}/${name}`).isFile());

/** From now on every write by that process fails after two bytes, as on a full disk. */
function fillDisk(context, pid, limit = '2') {
	needs(context, 'prlimit');
	execFileSync('prlimit', ['--pid', String(pid).trim(), `--fsize=${limit}:`]);
}

/** An environment in which Inkling is killed half-way through the first write whose path or content holds `mark`. */
function killedAt({write, at}, mark) {
	write(
		'../kill.cjs',
		`const fs = require('node:fs');
		const {writeFileSync} = fs;
		fs.writeFileSync = (file, data, options) => {
			if (!(file + data).includes(${JSON.stringify(mark)})) return writeFileSync(file, data, options);
			writeFileSync(file, data.slice(0, data.length / 2), options);
			process.kill(process.pid, 'SIGKILL');
		};`,
	);
	return {NODE_OPTIONS: `--require ${at('../kill.cjs')}`};
}

async function chooseSecondModel(terminal) {
	await terminal.say('/model');
	for (const [question, word] of [
		['Where should the model run?', 'present'],
		['Which model?', 'second'],
		['Use it from now on?', 'yes'],
	]) {
		await terminal.sees(question);
		// A dialog is drawn a moment before it listens.
		await expect.poll(() => terminal.text().includes(`? ${word}`) || terminal.type(`\x15${word}`)).toBe(true);
		terminal.type('\r');
	}
}

test('on a full disk the chat goes on, and settings, an export and the prompt history are not spoilt', async context => {
	const folder = await setUp(['Hello there.'], {[settings]: '{"maxSteps": 7} // mine'}, listing);
	const terminal = openTerminal(context, folder);
	await terminal.ready();
	fillDisk(context, folder.read('../pid'));
	await chooseSecondModel(terminal);
	await terminal.sees(/second\. It holds until you quit, but could not be saved \(a\sfile\swould/);
	await terminal.say('a prompt');
	await terminal.sees('Hello there.');
	await terminal.say('/export notes/all.md');
	await terminal.sees('The file was not saved: a file would');
	expect(folder.server.requests[0].body.model).toBe('second');
	expect([folder.read(settings), fs.readdirSync(folder.at(`${settings}/..`))]).toEqual([
		'{"maxSteps": 7} // mine',
		['settings.json'],
	]);
	expect(fs.readdirSync(folder.project)).toEqual([]);

	fillDisk(context, folder.read('../pid'), 'unlimited');
	await terminal.say('/export all.md');
	await terminal.sees('Wrote all.md');
	expect(folder.read('all.md')).toMatch(/a prompt.*Hello there/s);
	const history = filesIn(folder.home).find(name => name.endsWith('prompts.history'));
	expect(JSON.parse(folder.read(`../home/${history}`).split('\n').at(-1)).text).toBe('/export all.md');
});

test('a kill while settings are saved leaves the old ones', async context => {
	const folder = await setUp([], {[settings]: '{"maxSteps": 7}'}, listing);
	const terminal = openTerminal(context, folder, {env: killedAt(folder, 'maxSteps')});
	await chooseSecondModel(terminal);
	expect([await terminal.exited, folder.read(settings)]).toEqual([137, '{"maxSteps": 7}']);
});

test("on a full disk, trust and an editor's mode hold for the run", async context => {
	const folder = await setUp(['Hello.'], {'.inkling/settings.json': '{"model": "own", "maxSteps": 7}'});
	const {running, agent, start, prompt, updates} = await openEditor(folder, {answers: ['once']});
	fillDisk(context, running.child.pid);
	const sessionId = await start();
	await agent.request('session/set_mode', {sessionId, modeId: 'plan'});
	expect(await prompt(sessionId, 'hi')).toBe('end_turn');
	const shown = JSON.stringify(updates) + running.output.stderr;
	expect(shown).toContain('trusted for now, but that could not be saved (a file would');
	expect(shown).toContain('The mode holds for now, but could not be saved (a file would');
	expect(filesIn(folder.home).filter(name => /trust|\.mode|\.tmp/.test(name))).toEqual([]);
});

/** A named provider, since a local server's models are never cached. */
async function withCaches() {
	const folder = await setUp(['Hello.', 'Hello.'], {}, listing);
	folder.userSettings({model: 'groq/first', keys: {groq: 'dummy'}, providers: addressesAt(folder.server, 'groq')});
	for (const name of ['OPENAI_BASE_URL', 'OPENAI_MODEL']) delete folder.env[name];
	return folder;
}

test.each(['inkling/code/', '"until"'])(
	'a kill while the cache of %s is written does not harm the next run',
	async mark => {
		const folder = await withCaches();
		expect((await folder.run(['-p', 'hi'], {env: killedAt(folder, mark)})).code).toBe(null);
		expect(await folder.run(['-p', 'hi'])).toMatchObject({code: 0, stdout: 'Hello.\n'});
	},
);

test('caches that do not fit leave nothing behind', async context => {
	const folder = await withCaches();
	const running = folder.run(['-p'], {input: null});
	fillDisk(context, running.child.pid);
	running.child.stdin.end('hi');
	expect(await running).toMatchObject({code: 0, stdout: 'Hello.\n'});
	expect(filesIn(`${folder.home}/.cache`)).toEqual([]);
});
