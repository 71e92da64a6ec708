import {spawn} from 'node:child_process';
import {randomUUID} from 'node:crypto';
import {once} from 'node:events';
import {tmpdir} from 'node:os';
import path from 'node:path';
import type {Readable} from 'node:stream';
import fs from 'fs-extra';
import {HOST} from '../realModel/loopback.ts';
import {type Files, writeFiles} from './task.ts';

/** What a confined program sees. It is the same for every run, since paths end up in the model's prompt. */
export const inside = {project: '/work/demo', home: '/home/dev', port: 8600};

const socketInside = '/run/meter.sock';
const linksInside = '/run/bin';
const systemFolders = ['/usr', '/bin', '/sbin', '/lib', '/lib64', '/etc'];
// Some builds of Node, such as conda-forge's, load their libraries from beside them.
const nodeFiles = [process.execPath, path.resolve(process.execPath, '../../lib')].filter(file => fs.existsSync(file));
const maxOutputLength = 200_000;
/** A buggy loop may fill a list for ever. */
const maxMemoryKb = 4 * 1024 * 1024;
const judgeLimits = {cpuSeconds: 10, seconds: 120};

/** For root, bubblewrap covers parts of /proc, and then no sandbox can be nested in it. So root runs it as nobody. */
const account = process.getuid?.() === 0 ? {uid: 65_534, gid: 65_534} : undefined;

/** Runs its arguments as a command, while it joins a loopback port to the meter's socket. */
const relay = `
const net = require('node:net');
const {pipeline} = require('node:stream');
const [file, ...args] = process.argv.slice(1);
net.createServer(client => pipeline(client, net.connect('${socketInside}'), client, () => {}))
	.listen(${inside.port}, '${HOST}', () => {
		const child = require('node:child_process').spawn(file, args, {stdio: 'inherit'});
		child.on('exit', code => process.exit(code ?? 128));
	});`;

export type Scratch = {root: string; project: string; home: string; socket: string};

/** Lends a fresh project that holds `files`, and an empty home. */
export async function withScratch<T>(files: Files, use: (scratch: Scratch) => Promise<T>): Promise<T> {
	const root = fs.mkdtempSync(path.join(tmpdir(), 'inkling-task-'));
	const remove = () => fs.rmSync(root, {recursive: true, force: true, maxRetries: 10});
	process.once('exit', remove);
	try {
		const [project, home] = [path.join(root, 'project'), path.join(root, 'home')];
		for (const folder of [project, home]) fs.mkdirSync(folder);
		writeFiles(project, files);
		return await use({root, project, home, socket: path.join(root, 'meter.sock')});
	} finally {
		process.off('exit', remove);
		remove();
	}
}

type Confinement = {
	scratch: Scratch;
	signal: AbortSignal;
	/** Files and folders to show, read-only, besides the system's. */
	mounts?: string[];
	env?: Record<string, string>;
	/** Whether `inside.port` leads to the scratch folder's socket. There is no other network. */
	metered?: boolean;
};

/** That account may be unable to reach what is to be shown, so root first binds it where it can, in a view of its own. */
function asAccount(places: Map<string, string>): string[] {
	if (!account) return [];
	for (const [file, place] of places) {
		if (fs.statSync(file).isDirectory()) fs.ensureDirSync(place);
		else fs.ensureFileSync(place);
	}
	const bindAll = 'while [ "$1" != -- ]; do mount --bind "$1" "$2" || exit; shift 2; done; shift; exec "$@"';
	const drop = ['setpriv', `--reuid=${account.uid}`, `--regid=${account.gid}`, '--clear-groups'];
	return ['unshare', '--mount', 'sh', '-c', bindAll, 'sh', ...[...places].flat(), '--', ...drop];
}

function bubblewrapCommand({scratch, mounts = [], metered}: Confinement): string[] {
	const placeFor = (file: string, index: number) => (account ? path.join(scratch.root, `shown-${index}`) : file);
	const places = new Map([...nodeFiles, ...mounts].map((file, index) => [file, placeFor(file, index)]));
	return [
		asAccount(places),
		'bwrap',
		['--unshare-all', '--unshare-user', '--die-with-parent', '--new-session'],
		systemFolders.map(folder => ['--ro-bind-try', folder, folder]),
		['--dev', '/dev', '--proc', '/proc', '--tmpfs', '/tmp'],
		[...places].map(([file, place]) => ['--ro-bind', place, file]),
		// Models take this name for granted.
		['--symlink', '/usr/bin/python3', `${linksInside}/python`],
		metered ? ['--ro-bind', scratch.socket, socketInside] : [],
		['--bind', scratch.project, inside.project, '--bind', scratch.home, inside.home],
		['--remount-ro', '/', '--chdir', inside.project, '--'],
	].flat(2);
}

async function tailOf(stream: Readable): Promise<string> {
	let tail = '';
	for await (const piece of stream.setEncoding('utf8')) tail = (tail + piece).slice(-maxOutputLength);
	return tail;
}

/** Runs a shell script in bubblewrap, with none of the user's files or environment. All that it starts ends with it. */
export async function runConfined(script: string, args: string[], confinement: Confinement) {
	const {scratch, signal, env, metered} = confinement;
	if (account) {
		for (const name of ['', ...fs.readdirSync(scratch.root, {recursive: true, encoding: 'utf8'})])
			fs.lchownSync(path.join(scratch.root, name), account.uid, account.gid);
	}
	const command = [
		...(metered ? [process.execPath, '-e', relay] : []),
		...['sh', '-c', `ulimit -d ${maxMemoryKb}; ${script}`, 'sh', ...args],
	];
	const PATH = [...new Set([path.dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin', linksInside])];
	const [program = '', ...programArgs] = [...bubblewrapCommand(confinement), ...command];
	const child = spawn(program, programArgs, {
		cwd: '/',
		env: {PATH: PATH.join(':'), HOME: inside.home, LANG: 'C.UTF-8', ...env},
		stdio: ['ignore', 'pipe', 'pipe'],
	});
	signal.addEventListener('abort', () => child.kill('SIGKILL'));
	const exit = once(child, 'exit').catch(cause => {
		throw new Error('The benchmark needs bubblewrap (bwrap)', {cause});
	});
	const [stdout, stderr, [exitCode]] = await Promise.all([tailOf(child.stdout), tailOf(child.stderr), exit]);
	if (/^(bwrap|unshare|mount|setpriv): /.test(stderr))
		throw new Error(`The confinement could not be set up. ${stderr.trim()}`);
	return {exitCode: exitCode as number | null, stdout, stderr};
}

/**
 * Runs a test script among `files`, confined, and gives the reason if it fails. It must reach its last line, so that code
 * which exits early does not pass. The limit is on CPU time, so that a busy machine fails nothing.
 */
export function runTest(files: Files, test: {command: string; file: string}): Promise<string | undefined> {
	const proof = randomUUID();
	const lastLine = `${test.file.endsWith('.py') ? 'print' : 'console.log'}('${proof}')`;
	return withScratch({...files, [test.file]: `${files[test.file]}\n${lastLine}\n`}, async scratch => {
		const signal = AbortSignal.timeout(judgeLimits.seconds * 1000);
		const script = `ulimit -t ${judgeLimits.cpuSeconds}; exec ${test.command}`;
		const {exitCode, stdout} = await runConfined(script, [], {scratch, signal});
		if (exitCode === 0 && stdout.includes(proof)) return undefined;
		return exitCode === null || exitCode > 128 ? 'the test does not end' : 'the test fails';
	});
}
