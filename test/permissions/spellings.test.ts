import fs from 'node:fs';
import {expect, test} from 'vitest';
import {locate} from '../../source/files/location.ts';
import {judgeIn} from './judge.ts';

function verdicts(overrides) {
	const {authorize, project, home} = judgeIn({}, overrides);
	return async (kind, file) => (await authorize({kind, location: locate(project, home, file)}, 'tool')).verdict;
}

test.each(['.GIT/config', '.mcp.jſon', '.in\u212aling/settings.json', '.g\u200cit/config'])(
	'%s is as protected as the name that some file system takes it for',
	async file => expect(await verdicts({mode: 'auto'})('write', file)).toBe('ask'),
);

test.each([
	['secrets/**', 'SECRETS/a'],
	['Secrets', 'lib/ſecrets/a'],
	['caf\u00e9/*', 'cafe\u0301/a'],
	['cafe\u0301/*', 'CAF\u00c9/a'],
	['~/Notes', '../HOME/notes/a'],
	['[!a-z]*', 'Upper'],
])('denying Read(%s) covers %s', async (pattern, file) => {
	const verdict = verdicts({mode: 'full', permissions: {deny: [`Read(${pattern})`]}});
	expect([await verdict('read', file), await verdict('read', 'other')]).toEqual(['deny', 'allow']);
});

test('a deny rule holds for a program in other letter case', async () => {
	const {exceptions} = judgeIn({}, {mode: 'full', permissions: {deny: ['Bash(rm *)', 'Bash(Rscript *)']}});
	expect(await exceptions('deny', ['RM x', 'ENV /bin/Rm x', 'Bash -c "rm x"', '/usr/bin/Rscript x'])).toEqual([]);
});

test('a rule for a link at the root, like /tmp on macOS, holds where the link leads', async ({skip}) => {
	const link = ['/tmp', '/bin'].find(each => fs.realpathSync(each) !== each);
	if (!link) skip('the root has no such link');
	const rules = [`Read(/${link}/*.txt)`];
	for (const folder of [link, fs.realpathSync(link)]) {
		expect(await verdicts({permissions: {allow: rules}})('read', `${folder}/a.txt`)).toBe('allow');
		expect(await verdicts({permissions: {allow: rules}})('read', `${folder}/a.md`)).toBe('ask');
		expect(await verdicts({mode: 'full', permissions: {deny: rules}})('read', `${folder}/a.txt`)).toBe('deny');
	}
});
