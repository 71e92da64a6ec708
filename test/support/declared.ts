import {execFileSync} from 'node:child_process';
import {tmpdir} from 'node:os';
import path from 'node:path';
import fs from 'fs-extra';
import {onTestFinished} from 'vitest';
import {stringify} from 'yaml';
import {assistantIn} from './assistant.ts';
import {needs, scratch} from './scratch.ts';

/** The files of a tool named `it`. Its parameters are one string, `x`, unless given. */
export const declare = (run, parameters = {x: {type: 'string'}}, name = 'it') => ({
	[`.inkling/tools/${name}.yaml`]: stringify({tools: [{name, script: name, parameters}]}),
	[`.inkling/resources/${name}.yaml`]: stringify({metadata: {actionId: name}, run}, {lineWidth: 0}),
});

/** The files of one of the shipped examples, as they go into a project. */
export const example = name =>
	Object.fromEntries(
		['tools', 'resources'].map(folder => [
			`.inkling/${folder}/${name}.yaml`,
			fs.readFileSync(new URL(`../../examples/${name}/${folder}/${name}.yaml`, import.meta.url), 'utf8'),
		]),
	);

/** An assistant that has loaded a folder's tools. `warnings` is all that it had to say. */
export async function loadIn(folder, {env, ...overrides} = {}) {
	const loaded = assistantIn(folder, {trust: true, mode: 'full', env: {...folder.env, ...env}, ...overrides});
	await loaded.assistant.ready();
	const warnings = loaded.events.map(event => event.text).join('\n');
	return {...loaded, warnings, registry: loaded.assistant.registry};
}

export const load = (files, overrides) => loadIn(scratch(files), overrides);

/** Starts a throw-away PostgreSQL that listens only on a socket in its own folder, and gives its URL. */
export function startPostgres(context) {
	const versions = '/usr/lib/postgresql';
	const bin = fs.existsSync(versions) ? path.join(versions, fs.readdirSync(versions).at(-1), 'bin') : '';
	needs(context, path.join(bin, 'initdb'));
	const folder = fs.mkdtempSync(path.join(tmpdir(), 'inkling-pg-'));
	// The server refuses to run as root.
	const user = process.getuid() === 0 ? {uid: 65534, gid: 65534} : {};
	if (user.uid) fs.chownSync(folder, user.uid, user.gid);
	const run = (program, ...args) =>
		execFileSync(path.join(bin, program), ['-D', `${folder}/data`, ...args], {
			...user,
			cwd: folder,
			env: {PATH: process.env.PATH},
		});
	onTestFinished(() => {
		if (fs.existsSync(`${folder}/data/postmaster.pid`)) run('pg_ctl', '-m', 'immediate', 'stop');
		fs.removeSync(folder);
	});
	run('initdb', '-U', 'tester', '-A', 'trust', '-E', 'UTF8', '--no-sync');
	run('pg_ctl', '-l', `${folder}/log`, '-o', `-k ${folder} -c listen_addresses= -c fsync=off`, 'start');
	return `postgres://tester@/postgres?host=${folder}`;
}
