import {createHash} from 'node:crypto';
import fc from 'fast-check';
import {expect, test} from 'vitest';
import {Secrets} from '../../source/files/secrets.ts';
import {scratch} from '../support/scratch.ts';

const noise = (seed, length) => createHash('shake256', {outputLength: length}).update(seed).digest('base64');
const word = noise('word', 60).replace(/\W/g, '').slice(0, 36);
const pem = (label, width = 64) => [
	`-----BEGIN ${label}-----`,
	...noise(label, 400).match(new RegExp(`.{1,${width}}`, 'g')),
	`-----END ${label}-----`,
];
const key = pem('RSA PRIVATE KEY');
const secrets = () => new Secrets(scratch());
const leftOf = text => text.replace(/-----[A-Z ]+-----|\[masked:[\w-]+\]|\\[nr]/g, ' ').match(/[A-Za-z\d/]{8,}/g);

test.each([
	[`Using ghp_${word}.`, 'Using [masked:token].'],
	[`"a\\nsk-ant-api03-${word}"`, '"a\\n[masked:token]"'],
	[`\x1b[32mglpat-${word}`, '\x1b[32m[masked:token]'],
	[`id=${'AKIA'}Q3ZXLM7TRW2BNPFD`, 'id=[masked:token]'],
	[`eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.${word}`, 'eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.[masked:token]'],
	[`extraheader = AUTHORIZATION: basic ${word}`, 'extraheader = AUTHORIZATION: basic [masked:token]'],
	['redis://:sunshine@cache:6379', 'redis://:[masked:password]@cache:6379'],
	['amqp://me:p@ss#1@host/a', 'amqp://me:[masked:password]@host/a'],
	[`https://${word}@git.example/a`, 'https://[masked:token]@git.example/a'],
	['jdbc:mysql://db/a?user=me&password=Tr0ub4dor', 'jdbc:mysql://db/a?user=me&password=[masked:password]'],
	['-DB_PASSWORD=Summer#2025', '-DB_PASSWORD=[masked:DB_PASSWORD]'],
])('%j is masked, once', (text, masked) => {
	expect([secrets().mask(text), secrets().mask(masked)]).toEqual([masked, masked]);
});

test.each([
	createHash('sha256').update('a').digest('hex'),
	`"integrity": "sha512-${noise('a', 64)}",`,
	`integrity="sha384-${noise('a', 48)}"`,
	'<div class="sk-fading-circle-container task-1234567890abcdef1234">',
	'npm_config_registry npm_package_dependencies_base64js hf_hub_download_with_retries',
	'postgres://user:password@localhost:5432/db postgres://app:${DB_PASSWORD}@db redis://:%s@host',
	'http://localhost:8080?email=a@b.example ssh://git@host:22/a.git',
	'SECRET_KEY=os.environ["SECRET_KEY"]\nAPI_TOKEN=$TOKEN\nDB_PASSWORD=your-password-here',
	`if line == "${key[0]}"\n  return\nend`,
	pem('CERTIFICATE').join('\n'),
	pem('PUBLIC KEY').join('\n'),
])('%j stays readable', text => {
	expect(secrets().mask(text)).toBe(text);
});

const layouts = {
	'a file': key.join('\n'),
	'a file with CRLF': key.join('\r\n'),
	OpenSSH: pem('OPENSSH PRIVATE KEY', 70).join('\n'),
	'wide lines': pem('PRIVATE KEY', 76).join('\n'),
	'a diff': key.map(line => `+${line}`).join('\n'),
	'a removal': key.map(line => `-${line}`).join('\n'),
	'a search': key.map((line, index) => `a/b.txt:${index + 1}:${line}`).join('\n'),
	'numbered lines': key.map((line, index) => `     ${index}\t${line}`).join('\n'),
	JSON: JSON.stringify({key: key.join('\n')}),
	'joined strings': key.map(line => `\t"${line}\\n" +`).join('\n'),
	'one line': key.join(' '),
};

test.each(Object.keys(layouts))('nothing is left of a key in %s, and no line is lost', name => {
	const masked = secrets().mask(layouts[name]);
	expect([leftOf(masked), masked.split('\n').length]).toEqual([null, layouts[name].split('\n').length]);
});

test.each(['', '+', ' ', 'id.txt-7-'])('nor of any run of its lines, each after %j', margin => {
	const masker = secrets();
	for (let first = 0; first < key.length - 2; first++)
		for (let end = first + 1; end <= key.length; end++) {
			// Its short last line is known only by what follows it.
			if (first > 0 && end === key.length - 1) continue;
			const page = key.slice(first, end).map(line => `${margin}${line}\n`);
			expect(leftOf(masker.mask(page.join('')))).toBeNull();
		}
});

test('however a stream is split, no secret shows, and the text around it is whole', () => {
	const masker = secrets();
	const parts = [...Object.values(layouts), `ghp_${word}`, `pg://me:${word}@db`, `API_TOKEN=${word}`];
	parts.push(`${'a=1;'.repeat(60)}b=ghp_${word};c=pg://me:${word}@db`);
	const property = fc.property(fc.constantFrom(...parts), fc.integer({min: 1, max: 200}), (part, size) => {
		const stream = masker.stream();
		const pieces = `go on\n${part}\nit is so\n`.match(new RegExp(`.{1,${size}}`, 'gs'));
		const masked = pieces.map(stream.write).join('') + stream.end();
		expect(masked).toMatch(/^go on\n.*\nit is so\n$/s);
		expect(leftOf(masked)).toBeNull();
	});
	fc.assert(property, {seed: 1, numRuns: 300});
});

test('a stream does not hold back a prompt, or a row of dots', () => {
	for (const text of ['ready', 'Listening on port 3000', '.....']) expect(secrets().stream().write(text)).toBe(text);
});
