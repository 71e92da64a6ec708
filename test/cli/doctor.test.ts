import {expect, test} from 'vitest';
import {diagnose} from '../../source/assistant/doctor.ts';
import {assistantIn} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {addressesAt} from '../support/models.ts';
import {scratch} from '../support/scratch.ts';
import {call, raw, scriptedServer} from '../support/server.ts';

async function findingsIn(folder, overrides) {
	const findings = [];
	for await (const finding of diagnose(assistantIn(folder, overrides).assistant, new AbortController().signal))
		findings.push(finding);
	expect(findings.pop().name).toBe('Sandbox');
	return findings;
}
const reading = call('read_file', {file: 'notes.txt'});
const windowOf = size => ({'/v1/models': {data: [{id: 'scripted', max_model_len: size}]}});

test('a sound set-up passes every check, and its key is not shown', async () => {
	const findings = await findingsIn(await setUp([reading], {}, windowOf(64_000)));
	expect(findings.map(({name, ok, remedy}) => [name, ok, remedy])).toEqual(
		['Key', 'Server', 'Model', 'Window', 'Tool calling'].map(name => [name, true, undefined]),
	);
	expect(JSON.stringify(findings)).not.toContain('dummy-key');
});

test.each([
	['Key', raw({error: 'bad; very bad'}, 401), {}, 'set OPENAI_API_KEY'],
	['Server', raw('<html>Hello</html>'), {}, 'check --base-url'],
	['Model', raw({error: 'no such model'}, 404), {}, 'check --model'],
	['Window', reading, {contextWindow: 99_000}, 'lower --context-window'],
	['Tool calling', 'I cannot read files.', {}, 'try --tool-calls text'],
])('a fault in %s is named, with its remedy', async (name, reply, overrides, remedy) => {
	const findings = await findingsIn(await setUp([reply], {}, windowOf(64_000)), overrides);
	expect(findings.filter(finding => !finding.ok)).toMatchObject([{name, remedy: expect.stringMatching(`^${remedy}`)}]);
});

test('with nothing set up, the remedy names the ways', async () => {
	const findings = await findingsIn(scratch(), {providers: addressesAt(await scriptedServer())});
	expect(findings).toMatchObject([{name: 'Key', ok: false, remedy: expect.stringContaining('-m local')}]);
});
