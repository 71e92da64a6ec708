import {spawnSync} from 'node:child_process';
import fc from 'fast-check';
import {expect, test} from 'vitest';
import {outcomeOf} from '../../source/base/describe.ts';
import {projectWith} from '../support/assistant.ts';
import {needs} from '../support/scratch.ts';

const files = {
	'red.sh': 'echo one; echo two; exit 3',
	// Like Node and Python, it ignores SIGPIPE and fails when its reader goes.
	'loud.sh': "trap '' PIPE; while echo line; do :; done; exit 1",
	a: 'a\n',
};
const run = (command, more = {}, mode = 'full') => projectWith(files, {mode}).use('run_command', {command, ...more});

test.each([
	'sh red.sh 2>&1 | tail -5',
	'sh red.sh |& tee log | tail -1 > out',
	'cd . && sh red.sh 2>&1 | tail -1 && echo ok',
	'sh red.sh | tail -1; echo done',
	'sh red.sh | tail -1 || echo failed',
	'sh red.sh | grep -E "one|two" # why',
	'sh red.sh 2>&1 | head -50',
	'(sh red.sh | tail -1)',
	'set -eu; trap "echo bye" EXIT; sh red.sh | cat',
	'if true; then for i in 1; do sh red.sh | cat; done; fi',
	'sh red.sh 2>&1 | cat | cat\necho next\necho last > out',
	'sh red.sh <<END 2>&1 | tail -1\nx | y\nEND',
	'sh red.sh <<END | tail -1 && echo ok\nx\nEND',
])('the failure in %j is not hidden', async command => {
	const result = await run(command);
	expect(result).toMatchObject({status: 'failed', ran: {command, exitCode: 3}});
	expect(result.text).toMatch(/\[`sh red\.sh.*` failed.*\]\n\[Exit code 3\]$/);
	expect(outcomeOf(result)).toMatch(/^exit 3 from sh red\.sh/);
});

test.each([
	'yes | head',
	'seq 1000000 | sort -n | head -1',
	'sh -c "exec bash loud.sh" | head -1',
	'grep x a | wc -l',
	'cat a | LC_ALL=C grep -c x | cat',
	'echo a | xargs grep x | sort',
	'diff a red.sh | head',
	'sh red.sh | grep -q two',
	'sh red.sh | cat || true',
	'if sh red.sh | cat; then echo yes; fi',
	'! sh red.sh | grep three',
	'echo "$(sh red.sh | cat)" "a | b"',
	'cat b | cat; touch b; cat b | cat',
])('%j is no failure', async command => {
	const {status, ran, text} = await run(command);
	expect([status, ran]).toEqual(['done', {command, exitCode: 0}]);
	expect(text).not.toContain('[`');
});

test('a failure that head may have caused is called neither a failure nor a pass', async () => {
	const result = await run('bash loud.sh 2>&1 | head -1');
	expect(result).toMatchObject({status: 'done', text: expect.stringContaining('it failed, or lost its reader')});
	expect(outcomeOf(result)).toBe('exit 1 from bash loud.sh 2>&1, which may only have been cut off');
});

test('a search that could not run has failed', async () => {
	expect((await run('grep x missing | wc -l')).ran.exitCode).toBe(2);
});

test('a failure is found in the sandbox', async context => {
	needs(context, 'bwrap');
	expect((await run('sh red.sh | tail -1', {}, 'auto')).text).toMatch(/^two\n\[`sh red.sh` failed.*\n\[Exit code 3\]$/);
});

test('a failure is found in the background', async () => {
	const {use, assistant} = projectWith(files, {mode: 'full'});
	await use('run_command', {command: 'sh red.sh | tail -1', background: true});
	await expect.poll(() => assistant.workspace.jobs.running).toEqual([]);
	expect(await use('check_command', {id: 1})).toMatchObject({status: 'failed'});
});

test('a script does and prints what it would in plain bash', async () => {
	const stage = fc.constantFrom('echo a', 'false', 'cat', '(cat; exit 2)', 'grep a 2>&1', 'wc -l', '{ cat; }');
	const pipeline = fc
		.tuple(fc.constantFrom('', '', '! '), fc.array(stage, {minLength: 1, maxLength: 3}), fc.constantFrom(' | ', '|\n'))
		.map(([not, stages, pipe]) => not + stages.join(pipe));
	const statement = fc.oneof(
		pipeline,
		fc.constantFrom('echo $?', 'set -e', 'echo "${PIPESTATUS[@]}"', 'x=1', 'echo $x $LINENO # a | b'),
		fc.tuple(pipeline, pipeline).map(([one, other]) => `if ${one}; then ${other}; else echo no; fi`),
		pipeline.map(each => `for i in 1 2; do ${each}; done`),
		pipeline.map(each => `case a in a) ${each};; esac`),
		pipeline.map(each => `( ${each} )`),
	);
	const script = fc
		.array(fc.tuple(statement, fc.constantFrom('; ', '\n', ' && ', ' || ')), {minLength: 2, maxLength: 5})
		.map(parts => `${parts.flat().join('')}echo end $?`)
		// Whether a writer meets SIGPIPE is a race.
		.filter(text => !(text.includes('PIPESTATUS') && /\|\s*(echo|false)/.test(text)));
	const {use, project} = projectWith({}, {mode: 'full'});
	await fc.assert(
		fc.asyncProperty(script, async command => {
			const plain = spawnSync('bash', ['-c', command], {
				cwd: project,
				encoding: 'utf8',
				stdio: ['ignore', 'pipe', 'pipe'],
			});
			fc.pre(plain.stderr === '');
			const {text, ran} = await use('run_command', {command});
			expect(text.replace(/^\[.*\]$/gm, '').trim()).toBe(plain.stdout.trim());
			expect(ran.pipeFailure ? 0 : ran.exitCode).toBe(plain.status);
		}),
		{seed: 7, numRuns: 30},
	);
});

test('a search does not fail for the secret files that the sandbox hides from it', async context => {
	needs(context, 'bwrap');
	const {use} = projectWith({a: 'foo\n', '.env': 'A=1'}, {mode: 'auto'});
	const exitCodeOf = async command => (await use('run_command', {command})).ran.exitCode;
	expect(await exitCodeOf('grep -rn foo . | head')).toBe(0);
	expect(await exitCodeOf('grep -rn foo . 2>/dev/null | sort')).toBe(0);
	expect(await exitCodeOf('grep -rn foo . absent | head')).toBe(2);
});
