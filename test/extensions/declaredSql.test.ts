import {spawn} from 'node:child_process';
import {once} from 'node:events';
import fs from 'fs-extra';
import sqlite from 'node-sqlite3-wasm';
import pg from 'pg';
import {expect, onTestFinished, test} from 'vitest';
import {setUp} from '../support/cli.ts';
import {declare, example, load, loadIn, startPostgres} from '../support/declared.ts';
import {needs, scratch} from '../support/scratch.ts';
import {call} from '../support/server.ts';

const x = "{{ get('x') }}";
const products = fs.readFileSync(new URL('../../examples/products/products.sql', import.meta.url), 'utf8');
const endless = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)';

function makeSqlite(folder) {
	const database = new sqlite.Database(folder.at('products.db'));
	database.exec(products);
	database.close();
	return 'products.db';
}

async function makePostgres(_folder, context) {
	const url = startPostgres(context);
	const client = new pg.Client(url);
	await client.connect();
	await client.query(products);
	await client.end();
	return url;
}

test.for([
	['SQLite', makeSqlite],
	['PostgreSQL', makePostgres],
])('%s binds arguments, keeps reads from writing, and bounds rows and time', async ([, make], context) => {
	const folder = await setUp([call('search_products', {query: 'pencil'}), 'ok']);
	const connection = await make(folder, context);
	const sql = (name, query, more) => declare({sql: {connection, query, ...more}}, undefined, name);
	const files = {
		...example('products'),
		...sql('add', `INSERT INTO products VALUES ('${x}', 'new', 1); -- ${x}`),
		...sql('listed', 'SELECT price FROM products WHERE name LIKE $1', {params: [`${x}%`]}),
		...sql('sneaky', 'WITH a AS (SELECT 1) DELETE FROM products'),
		...sql('many', `${endless} SELECT i FROM n`),
		...sql('slow', `${endless} SELECT count(*) FROM n`, {timeout: 1}),
		...sql('slowWrite', `INSERT INTO products ${endless} SELECT 'n' || i, 'n', 1 FROM n WHERE i < 9 OR i < 0`, {
			timeout: 1,
		}),
	};
	for (const [file, text] of Object.entries(files))
		folder.write(file, text.replace('connection: products.db', `connection: ${connection}`));
	const {use, registry, warnings} = await loadIn(folder);
	const names = async args => JSON.parse((await use('search_products', args)).text).map(row => row.name);
	expect(warnings).toBe('');
	expect(await names({query: 'LAMP'})).toEqual(['Camping lamp', 'Desk lamp']);
	expect(await names({query: 'lamp', category: 'office'})).toEqual(['Desk lamp']);
	expect(await names({query: "' OR 1=1 --"})).toEqual([]);
	expect((await use('listed', {x: 'Desk'})).text).toBe('[{"price":24.5}]');

	expect(['add', 'sneaky'].map(name => registry.definition(name).readOnly)).toEqual([false, true]);
	expect((await use('sneaky', {})).text).toMatch(/read-?only/);
	expect((await use('many', {})).text).toMatch(/^\[\{"i":1\},[\s\S]*ask for less\.\]$/);
	for (const name of ['slow', 'slowWrite']) expect((await use(name, {})).text).toMatch(/Timed out|timeout/);
	const hostile = "'); DROP TABLE products; --";
	const added = await Promise.all([hostile, 'b'].map(x => use('add', {x})));
	expect(added.map(result => result.text)).toEqual(['1 row changed.', '1 row changed.']);
	expect((await use('add', {x: 'b'})).text).toMatch(/unique/i);
	expect(await names({query: 'drop'})).toEqual([hostile]);
	expect(await names({query: ''})).toHaveLength(6);
	expect(
		fs.readdirSync(folder.project).filter(name => name.startsWith('products.db') && name !== 'products.db'),
	).toEqual([]);

	expect((await folder.run(['--trust', 'go'])).code).toBe(0);
	expect(folder.server.lastMessage()).toContain("Carpenter's pencil");
});

test('a WAL database that another program holds open is read in full, and written only after', async context => {
	needs(context, 'python3');
	const sql = (name, query) => declare({sql: {connection: 'sqlite://a.db', query}}, {}, name);
	const folder = scratch({...sql('read', 'SELECT * FROM t'), ...sql('write', 'UPDATE t SET a = 2')});
	const holds = `import sqlite3, sys
db = sqlite3.connect("a.db")
db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES (1)")
print(flush=True)
sys.stdin.read()
db.close()`;
	const holder = spawn('python3', ['-c', holds], {cwd: folder.project, env: folder.env});
	onTestFinished(() => void holder.kill());
	await once(holder.stdout, 'data');
	const {use} = await loadIn(folder);
	expect((await use('read', {})).text).toBe('[{"a":1}]');
	expect((await use('write', {})).text).toContain('in use by another program');
	holder.stdin.end();
	await once(holder, 'close');
	expect((await use('write', {})).text).toBe('1 row changed.');
	expect((await use('read', {})).text).toBe('[{"a":2}]');
});

test('a missing database is named, and not created', async () => {
	const {use, exists} = await load(example('products'));
	expect((await use('search_products', {query: 'a'})).text).toBe('There is no database at products.db.');
	expect(exists('products.db')).toBe(false);
});

test.for([
	[{query: `SELECT 1 WHERE a LIKE '%${x}%'`}, 'whole value'],
	[{query: `SELECT * FROM "${x}"`}, 'whole value'],
	[{query: `SELECT $$ ${x} $$`}, 'whole value'],
	[{query: 'SELECT 1; DELETE FROM t'}, 'one statement'],
	[{connection: x}, 'may not choose the database'],
	[{connection: 'mysql://127.0.0.1/a'}, 'SQLite file or'],
])('%j is an error at load', async ([fields, cause]) => {
	expect((await load(declare({sql: {connection: 'a.db', query: 'SELECT 1', ...fields}}))).warnings).toContain(cause);
});
