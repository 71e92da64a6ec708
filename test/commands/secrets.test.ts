import {execFileSync} from 'node:child_process';
import fc from 'fast-check';
import {expect, test} from 'vitest';
import {Secrets} from '../../source/files/secrets.ts';
import {projectWith} from '../support/assistant.ts';
import {scratch} from '../support/scratch.ts';

const secret = 'dummy_4eC39HqLyjWDarjtT1zdp7dc';
const token = `ghp_${secret.slice(6)}`;
const secretsOf = files => new Secrets(scratch(files));

test.each([
	['ANY', secret, '[masked:ANY]'],
	['JWT_SECRET', 'correct-horse-battery-staple', '[masked:JWT_SECRET]'],
	['DB_PASSWORD', 'p$&(w0rd)+[x]*', '[masked:DB_PASSWORD]'],
	['AWS', 'dummyXUtnFEMI/K7MDENG/bPxRfiCY9dummyKEY2', '[masked:AWS]'],
	['A_SECRET', 'dummyXUtnFEMI/K7MDENG/EXAMPLEKEY', '[masked:A_SECRET]'],
	['MAPS_KEY', '123e4567-e89b-12d3-a456-426614174000', '[masked:MAPS_KEY]'],
	['DB', 'postgres://app:s3cr3tPassw0rd@localhost/app', 'postgres://app:[masked:DB]@localhost/app'],
	['HOOK', `https://example.com/hooks/${secret}`, 'https://example.com/hooks/[masked:HOOK]'],
	['PEM', `-----BEGIN KEY-----\n${secret}\n-----END KEY-----`, '-----BEGIN KEY-----\n[masked:PEM]\n-----END KEY-----'],
])('%s is masked', (name, value, masked) => {
	expect(secretsOf({'.env': `${name}="${value}"`}).mask(value)).toBe(masked);
});

test.each([
	'PORT=3000',
	'NODE_ENV=development',
	'DB_PASSWORD=postgres',
	'AUTH_TOKEN_URL=https://login.example.com/oauth2/v2/token',
	'DB=postgres://postgres:postgres@localhost:5432/application_development',
	'HANDLER=com.example.DefaultAuthenticationHandlerFactory',
	'PRIVATE_KEY=/etc/ssl/private/server.key',
	'API_KEY=your-api-key-goes-here',
	'MODEL=gpt-4o-mini-2024-07-18',
	'CACHE_KEY=application_settings',
	'KEY_NAME=deployer-2024-production',
])('%s masks nothing', line => {
	expect(secretsOf({'.env': line}).mask(line)).toBe(line);
});

test.each([
	['.env', `\ufeffA=${secret}\r\n\r\n`],
	['.env', Buffer.from(`\ufeffA=${secret}\r\n`, 'utf16le')],
	['.ENV.local', `# note\n\n  \nexport A = '${secret}' # note`],
	['.env', `# A=${secret}\nA=new`],
	['apps/web/.env', `A=${secret}`],
])('reads %s as people save it (%#)', (file, content) => {
	expect(secretsOf({[file]: content}).mask(secret)).toBe('[masked:A]');
});

test('samples, folders and pipes are not read; a later file is, and is remembered', () => {
	const {project, home, write, at} = scratch({'.env.example': `A=${secret}`, '.env/bin/python': ''});
	execFileSync('mkfifo', [at('.env.pipe')]);
	const secrets = new Secrets({project, home});
	expect(secrets.mask(secret)).toBe(secret);
	for (const content of [`A=${secret}`, '']) {
		write('.env.local', content);
		expect(secrets.mask(secret)).toBe('[masked:A]');
	}
});

test('however a text is split, a stream masks it as a whole', () => {
	const secrets = secretsOf({'.env': `A=${secret}\nB=${secret}d\nC=c${secret.slice(3)}`});
	const texts = fc.array(fc.constantFrom(secret, secret.slice(0, 9), secret.slice(3), 'd', 'c', ' '));
	const property = fc.property(texts, fc.integer({min: 1, max: 70}), (parts, size) => {
		const stream = secrets.stream();
		const pieces = parts.join('').match(new RegExp(`.{1,${size}}`, 'g')) ?? [];
		expect(pieces.map(stream.write).join('') + stream.end()).toBe(secrets.mask(parts.join('')));
	});
	fc.assert(property, {seed: 1, numRuns: 500});
});

test('no part of a secret survives a pause or a cut, on the screen or in the result', async () => {
	const {use, events} = projectWith({'.env': `A=${secret}`}, {mode: 'full'});
	const command = '. ./.env; printf ${A:0:12}; sleep 0.2; echo ${A:12}; yes $A | head -n 20000';
	expect((await use('run_command', {command})).text).toMatch(/^\[masked:A\]\n.*left out/s);
	expect(JSON.stringify(events)).not.toMatch(/dummy_|p7dc/);
});

test('a mask is never written or run, whether or not its secret is still known', async () => {
	const tools = [{name: 'store', description: 'Stores.', execute: () => 'stored'}];
	const {use, exists, read} = projectWith({a: 'see [masked:A]\nreal\n'}, {mode: 'full', tools});
	for (const [tool, args] of [
		['run_command', {command: 'echo "[masked:GONE]" > f'}],
		['create_file', {file: 'f', content: '[masked:private-key]'}],
		['edit_file', {file: 'a', old_text: 'real', new_text: '[masked:A]'}],
		['store', {text: '[masked:A]'}],
	])
		expect((await use(tool, args)).text).toContain('stands for a secret');
	await use('edit_file', {file: 'a', old_text: 'see [masked:A]', new_text: 'saw [masked:A]'});
	expect([exists('f'), read('a')]).toEqual([false, 'saw [masked:A]\nreal\n']);
});

test('a file that holds a secret can be edited around it', async () => {
	const {use, read} = projectWith({a: `const token = '${token}'; // old\n`});
	const shown = (await use('read_file', {file: 'a'})).text;
	expect(shown).toBe("const token = '[masked:token]'; // old\n");
	expect((await use('edit_file', {file: 'a', old_text: shown, new_text: `${shown}x`})).text).toContain(
		'only the text around it',
	);
	const edit = await use('edit_file', {file: 'a', old_text: '// old', new_text: '// new'});
	expect(read('a')).toBe(`const token = '${token}'; // new\n`);
	expect(JSON.stringify(edit)).not.toContain(token);
});

test('a secret can be taken out by its mask, but not moved, split or taken for another', async () => {
	const content = `a = '${token}';\r\nb = '${token}2';\r\n`;
	const {use, read} = projectWith({a: content, '.env': `A=${secret}`}, {mode: 'edit'});
	for (const [file, old_text, new_text] of [
		['a', "a = '[masked:token]'", "c = '[masked:token]'"],
		['a', "'[masked:token]'", 'env.A'],
		['a', "token]';\nb = '[masked:token]'", ''],
		['.env', 'A=[masked:A]', ''],
	])
		expect((await use('edit_file', {file, old_text, new_text})).text).toContain('stands for a secret');
	expect(read('a')).toBe(content);
	const edit = await use('edit_file', {file: 'a', old_text: "b = '[masked:token]';\n", new_text: 'b = env.B;\n'});
	expect(read('a')).toBe(`a = '${token}';\r\nb = env.B;\r\n`);
	expect(JSON.stringify(edit)).not.toContain(token);
});

test.each([
	['cat a', 'done'],
	['head -1 a', 'failed'],
])('after %s of a file with a secret, replacing it is %s', async (command, status) => {
	const {use} = projectWith({a: `a = '${token}';\nb = 1;\n`}, {mode: 'full'});
	await use('run_command', {command});
	expect((await use('write_file', {file: 'a', content: 'a = env.A;\n'})).status).toBe(status);
});

test.each([
	['search', {pattern: 'word'}, 280],
	['edit_file', {file: 'a', old_text: 'word other', new_text: ''}, 280],
	['read_file', {file: 'a'}, 29_830],
])('%s does not show the start of a secret where it cuts a line', async (tool, args, column) => {
	const {use} = projectWith({'.env': `A=${secret}`, a: `${'word'.padEnd(column)}${secret} and more`});
	const {text} = await use(tool, args);
	expect(text).toContain('word');
	expect(text).not.toContain('dummy');
});

test("in a package of a monorepo, the root's secrets are masked too", () => {
	const {at, home} = scratch({'.git/HEAD': '', '.env': `A=${secret}`, 'apps/web/a': ''});
	expect(new Secrets({project: at('apps/web'), home}).mask(secret)).toBe('[masked:A]');
});

test.each([
	['.npmrc', `//packages.example/:_authToken=${secret}`],
	['.envrc', `export API_TOKEN="${secret}"`],
	['.dev.vars', `A=${secret}`],
	['infra/terraform.tfstate', `{"attributes": {"password": "${secret}"}}`],
	['prod.tfvars', `db_password = "${secret}"`],
	['config/secrets.yml', `production:\n  secret_key_base: ${secret}`],
	['config/master.key', `${secret}\n`],
	['.netrc', `machine a.example login me password ${secret}`],
	['../home/.git-credentials', `https://me:${secret}@git.example`],
	['../home/.pgpass', `db:5432:*:me:${secret}`],
	['../home/.aws/credentials', `[default]\naws_secret_access_key = ${secret}`],
	['../home/.m2/settings.xml', `<server><password>${secret}</password></server>`],
	['../home/.zshrc', `export STRIPE=${secret}`],
])('the secret in %s is masked wherever it appears', (file, content) => {
	expect(secretsOf({[file]: content}).mask(`got ${secret}.`)).toMatch(/^got \[masked:\w+\]\.$/);
});

test('a short password is masked everywhere, or after its name if it is a word', () => {
	const secrets = secretsOf({'.env': 'DB_PASSWORD=Winter#2026\nSMTP_PASS="sunshine"\nPIN_SECRET=8080\n'});
	expect(secrets.mask('Winter#2026, Winter%232026 or Winter')).toBe(
		'[masked:DB_PASSWORD], [masked:DB_PASSWORD] or Winter',
	);
	expect(secrets.mask('+SMTP_PASS="sunshine" in sunshine')).toBe('+SMTP_PASS="[masked:SMTP_PASS]" in sunshine');
	expect(secrets.mask('PIN_SECRET=8080 on 8080')).toBe('PIN_SECRET=[masked:PIN_SECRET] on 8080');
});

test("the environment's secrets are masked, and its hashes, paths and settings are not", () => {
	const hash = '9fceb02d0ae598e95dc970b74767f19372d61af8';
	const plain = {
		...{GITHUB_SHA: hash, BUILD_URL: `https://ci.example/commit/${hash}`, HOSTNAME: hash.slice(0, 16)},
		...{
			PWD: '/Users/Me/App2',
			SSH_AUTH_SOCK: '/tmp/ssh-Xk29fLq81mZv04Kd/agent.7',
			MAX_TOKENS: '4096',
			USE_TOKEN: 'true',
		},
	};
	const env = {...plain, MYSQL_PWD: 'hunter2', STRIPE: secret, DB: 'mysql://app:Tr0ub4dor@db/app'};
	const secrets = new Secrets({...scratch(), env});
	expect(secrets.mask(JSON.stringify(plain))).toBe(JSON.stringify(plain));
	expect(secrets.mask(`hunter2 ${secret} Tr0ub4dor`)).toBe('[masked:MYSQL_PWD] [masked:STRIPE] [masked:DB]');
});

test.each([
	['DB_PASS_PROD', 'Summer#2026'],
	['PASSWORD_ADMIN', 'Autumn!77x'],
	['DB_PASS2', 'Tw0#pass'],
	['dbPasswordProd', 'Pr0d!pass'],
	['SECRET_KEY_BASE', 'correct horse battery staple'],
	['SESSION_COOKIE', '9fceb02d0ae598e95dc970b74767f193'],
	['MAIL_LOGIN', 'Secr3t!x', 'bob:Secr3t!x'],
	['STORAGE', 'dummyXUtnFEMI/K7MD+bPx==', 'AccountName=app;AccountKey=dummyXUtnFEMI/K7MD+bPx==;Suffix=a.example'],
	['SQL', 'Spr1ng!x', 'Server=db;User Id=sa;Password=Spr1ng!x;'],
	['JDBC', 'Spr1ng!x', 'jdbc:sqlserver://db;password=Spr1ng!x'],
	['PG', 'Spr1ng!x', 'host=db password=Spr1ng!x'],
])('the secret in %s is masked, from the environment and from .env', (name, part, value = part) => {
	for (const secrets of [new Secrets({...scratch(), env: {[name]: value}}), secretsOf({'.env': `${name}="${value}"`})])
		expect(secrets.mask(`got ${part}`)).toMatch(/^got \[masked:\w+\]$/);
});

test('a value of .env that looks like a password is masked under any name, and settings are not', () => {
	const settings = `PASSWORD_MIN_LENGTH=12
PASSWORD_HISTORY=100000
PASSWORD_HASHER=argon2id
TOKEN_REFRESH=3600ms
KEY_FILE=certs/Server2.crt
SESSION_COOKIE_NAME=app_session_v2
PASSENGER_APP=application_server
ADMIN=bob2@mail.example
BRAND=#FF00aa
LLM=Qwen2.5-Coder-7B
`;
	const secrets = secretsOf({'.env': `${settings}WIFI=Tw0#pass\nDOOR=Winter2026`});
	expect(secrets.mask(`${settings}Tw0#pass Winter2026`)).toBe(`${settings}[masked:WIFI] [masked:DOOR]`);
});
