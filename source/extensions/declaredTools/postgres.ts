import pg from 'pg';
import type {QueryResult, Statement} from './resource.ts';

const {builtins} = pg.types;
/** The driver would move these into our time zone, or make objects of them. */
const keptAsText = new Set<number>([
	builtins.DATE,
	builtins.TIMESTAMP,
	builtins.TIMESTAMPTZ,
	builtins.INTERVAL,
	builtins.BYTEA,
]);
const types = {getTypeParser: (id: number) => (keptAsText.has(id) ? String : pg.types.getTypeParser(id))};

/** One statement in a transaction of its own, which is committed only if it may write and was not stopped. */
export async function runOnPostgres(address: string, statement: Statement, signal: AbortSignal): Promise<QueryResult> {
	const {text, values, readOnly, seconds} = statement;
	const client = new pg.Client({connectionString: address, types, application_name: 'inkling'});
	// A lost connection also fails the query, which is where it is reported.
	client.on('error', () => {});
	const close = () => void client.end();
	signal.throwIfAborted();
	signal.addEventListener('abort', close);
	try {
		await client.connect();
		await client.query(
			`BEGIN ${readOnly ? 'READ ONLY' : ''}; SET LOCAL statement_timeout = ${Math.ceil(seconds * 1000)}`,
		);
		const result: QueryResult = {rows: [], isCut: false, changed: 0};
		let {room} = statement;
		await new Promise<void>((resolve, reject) => {
			// The extended protocol takes one statement, so nothing can follow a COMMIT.
			const query = new pg.Query({text, values, queryMode: 'extended'} as pg.QueryConfig);
			query.on('row', row => {
				const json = JSON.stringify(row);
				room -= json.length + 2;
				result.isCut = room < 0;
				if (!result.isCut) result.rows.push(json);
				else if (readOnly) resolve();
			});
			query.on('error', reject).on('end', ({rowCount}) => {
				result.changed = rowCount ?? 0;
				resolve();
			});
			client.query(query);
		});
		if (!readOnly) await client.query('COMMIT');
		return result;
	} finally {
		signal.removeEventListener('abort', close);
		close();
	}
}
