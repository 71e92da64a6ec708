import {existsSync, rmSync, statSync} from 'node:fs';
import {copyFile, mkdtemp, rm, symlink} from 'node:fs/promises';
import {tmpdir} from 'node:os';
import path from 'node:path';
import {Worker} from 'node:worker_threads';
import type {BindValues, Database} from 'node-sqlite3-wasm';
import {assetPath} from '../../base/assets.ts';
import type {Location} from '../../files/location.ts';
import type {QueryResult, Statement} from './resource.ts';

/** Shared between the threads, so that a write is either stopped or committed, never half of each. */
const phases = {opening: 0, locked: 1, committing: 2, stopped: 3};

type WorkerData = Statement & {driver: string; file: string; phase: Int32Array; phases: typeof phases};

/** A worker's whole program. It is sent as text, so it may use nothing from outside itself. */
function sqliteThread(): void {
	const {parentPort, workerData} = process.getBuiltinModule('node:worker_threads');
	const {driver, file, phase, phases, text, values, readOnly, room} = workerData as WorkerData;
	const sqlite = process.getBuiltinModule('node:module').createRequire(driver)(driver);
	const database: Database = new sqlite.Database(file, {readOnly, fileMustExist: true});
	const result: QueryResult = {rows: [], isCut: false, changed: 0};
	try {
		// The driver opens a WAL database only in exclusive mode. Without spills, nothing is written before COMMIT.
		database.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY');
		database.exec(readOnly ? 'PRAGMA query_only = ON; BEGIN' : 'BEGIN IMMEDIATE');
		if (Atomics.compareExchange(phase, 0, phases.opening, phases.locked) !== phases.opening) return;
		const prepared = database.prepare(text);
		try {
			let used = 0;
			for (const row of prepared.iterate(values as BindValues)) {
				const json = JSON.stringify(row, (_key, value) => {
					if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`;
					return typeof value === 'bigint' ? String(value) : value;
				});
				used += json.length + 2;
				result.isCut = used > room;
				if (!result.isCut) result.rows.push(json);
				else if (readOnly) break;
			}
		} finally {
			prepared.finalize();
		}
		result.changed = Number(database.get('SELECT changes() AS changed')?.changed);
		if (Atomics.compareExchange(phase, 0, phases.locked, phases.committing) !== phases.locked) return;
		database.exec('COMMIT');
	} finally {
		database.close();
	}
	parentPort?.postMessage(result);
}

const sizeOf = (file: string) => statSync(file, {throwIfNoEntry: false})?.size ?? 0;

/** The driver blocks its thread, so only a worker can be timed out or interrupted. */
function inWorker(file: string, statement: Statement, signal: AbortSignal): Promise<QueryResult> {
	signal.throwIfAborted();
	const phase = new Int32Array(new SharedArrayBuffer(4));
	const workerData: WorkerData = {...statement, file, phase, phases, driver: assetPath('sqlite.cjs')};
	const worker = new Worker(`(${sqliteThread})()`, {eval: true, workerData, execArgv: []});
	let wasKilled = false;
	const stop = () => {
		Atomics.compareExchange(phase, 0, phases.opening, phases.stopped);
		wasKilled ||= Atomics.compareExchange(phase, 0, phases.locked, phases.stopped) === phases.locked;
		if (wasKilled) void worker.terminate();
	};
	const cleanUp = () => {
		if (wasKilled)
			for (const suffix of ['.lock', '-journal', '-wal']) rmSync(file + suffix, {recursive: true, force: true});
	};
	const leave = () => {
		stop();
		cleanUp();
	};
	signal.addEventListener('abort', stop);
	process.on('exit', leave);
	return new Promise((resolve, reject) => {
		worker.on('message', resolve);
		worker.on('error', reject);
		worker.on('exit', () => {
			signal.removeEventListener('abort', stop);
			process.off('exit', leave);
			cleanUp();
			reject(signal.reason);
		});
	});
}

/** The driver locks by making a folder beside the name it opens. Through a link, a read leaves no mark there. */
async function read({real, label}: Location, statement: Statement, signal: AbortSignal): Promise<QueryResult> {
	const folder = await mkdtemp(path.join(tmpdir(), 'inkling-sqlite-'));
	try {
		const link = path.join(folder, 'database');
		const before = statSync(real).mtimeMs;
		await symlink(real, link);
		if (existsSync(`${real}-wal`)) await copyFile(`${real}-wal`, `${link}-wal`);
		const result = await inWorker(link, statement, signal);
		if (statSync(real).mtimeMs !== before) throw new Error(`${label} changed while it was read; try again.`);
		return result;
	} finally {
		await rm(folder, {recursive: true, force: true});
	}
}

const queues = new Map<string, Promise<unknown>>();

/** Runs one statement on a file, after those that were asked for earlier. */
export function runOnSqlite(location: Location, statement: Statement, signal: AbortSignal): Promise<QueryResult> {
	const {real, label} = location;
	const run = () => {
		if (!existsSync(real)) throw new Error(`There is no database at ${label}.`);
		// Other programs' locks are invisible to the driver, but their journals are not.
		if (sizeOf(`${real}-journal`) > 0 || (!statement.readOnly && existsSync(`${real}-wal`)))
			throw new Error(`${label} is in use by another program, or was not closed cleanly.`);
		return statement.readOnly ? read(location, statement, signal) : inWorker(real, statement, signal);
	};
	const result = (queues.get(real) ?? Promise.resolve()).then(run, run);
	queues.set(real, result);
	return result;
}
