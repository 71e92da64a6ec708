import type {BindValues, Database} from 'node-sqlite3-wasm';
import type {Outcome, Statement} from './statement.ts';

/** Shared between the threads, so that a write is either stopped or committed, never half of each. */
export const phases = {opening: 0, locked: 1, committing: 2, stopped: 3};

export type Job = Statement & {driver: string; file: string; phase: Int32Array; phases: typeof phases};

/** A worker's whole program. It is sent as text, so it may use nothing from outside itself. */
export function sqliteThread(): void {
	const {parentPort, workerData} = process.getBuiltinModule('node:worker_threads');
	const {driver, file, phase, phases, text, values, readOnly, room} = workerData as Job;
	const sqlite = process.getBuiltinModule('node:module').createRequire(driver)(driver);
	const database: Database = new sqlite.Database(file, {readOnly, fileMustExist: true});
	const outcome: Outcome = {rows: [], isCut: false, changed: 0};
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
				outcome.isCut = used > room;
				if (!outcome.isCut) outcome.rows.push(json);
				else if (readOnly) break;
			}
		} finally {
			prepared.finalize();
		}
		outcome.changed = Number(database.get('SELECT changes() AS changed')?.changed);
		if (Atomics.compareExchange(phase, 0, phases.locked, phases.committing) !== phases.locked) return;
		database.exec('COMMIT');
	} finally {
		database.close();
	}
	parentPort?.postMessage(outcome);
}
