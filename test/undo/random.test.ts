import fc from 'fast-check';
import {expect, test} from 'vitest';
import {cliPath, setUp} from '../support/cli.ts';
import {needs} from '../support/scratch.ts';
import {call, calls, scriptedServer} from '../support/server.ts';
import {commandsEnded, killedAtChange, killInkling} from './kills.ts';
import {git, gitStateScript, manyFiles, shellIn, treeOf} from './support.ts';

const name = fc.constantFrom(
	'a',
	'b',
	'c',
	'd',
	'd/a',
	'd/e',
	'd/e/f',
	'é x',
	'.env',
	'out',
	'out/x',
	'data',
	'data/1',
);
const content = fc.constantFrom('', 'one\n', 'one\r\ntwo\r\n', 'two\nthree', 'long\n'.repeat(20_000));
const onFiles = fc
	.tuple(name, name, fc.nat(99))
	.chain(([a, b, number]) =>
		fc.constantFrom(
			`rm -rf '${a}'`,
			`mv '${a}' '${b}'`,
			`cp -R '${a}' '${b}'`,
			`mkdir -p '${a}'`,
			`echo ${number} >> '${a}'`,
			`printf '\\351\\0${number}' > '${a}'`,
			`chmod 7${number % 8}0 '${a}'`,
			`rm -rf '${a}'; ln -s '${b}' '${a}'`,
			`ln -f '${a}' '${b}'`,
			`echo '${a}' >> .gitignore`,
			`echo ${number} >> dev.db`,
		),
	);
const onGit = fc
	.constantFrom('main', 'side', 'side/new')
	.chain(branch =>
		fc.constantFrom(
			...['add -A', 'commit -qam work', 'reset -q --hard HEAD~1', 'stash -q', 'stash pop', 'stash drop'],
			...['checkout -q --detach', 'pack-refs --all', 'clean -qfdX data dev.db out', 'status'],
			...['checkout -q', 'checkout -qB', 'branch -D', 'merge', 'rebase', 'tag -f'].map(verb => `${verb} ${branch}`),
		),
	)
	.map(words => `${git} ${words}`);
const secondInstance = 'sh ../second';
const shell = fc.oneof(
	{weight: 12, arbitrary: onFiles},
	{weight: 8, arbitrary: onGit},
	{weight: 1, arbitrary: fc.constantFrom(secondInstance, secondInstance, killInkling)},
);
const toolCall = fc.oneof(
	fc.tuple(fc.constantFrom('write_file', 'create_file'), fc.record({file: name, content})),
	fc.tuple(fc.constant('edit_file'), fc.record({file: name, old_text: fc.constant('one'), new_text: content})),
	fc.tuple(fc.constant('delete_file'), fc.record({file: name})),
	{
		weight: 3,
		arbitrary: fc.array(shell, {minLength: 1, maxLength: 4}).map(parts => ['run_command', {command: parts.join('; ')}]),
	},
);
const randomTurn = fc.record({
	answers: fc.array(fc.array(toolCall, {minLength: 1, maxLength: 3}), {minLength: 2, maxLength: 4}),
	changesBeforeKill: fc.option(fc.nat(10), {freq: 2}),
	changesBeforeUndoKill: fc.option(fc.nat(12), {freq: 2}),
});

const files = {
	a: 'one\r\ntwo\r\n',
	b: 'one\n',
	'd/a': 'one',
	'd/e/f': '\0',
	'.env': 'A=1',
	'.gitignore': '.env\nout\ndata\n*.db\n',
	'dev.db': Buffer.alloc(4_300_000, 1),
	...manyFiles('data', 20),
};

/** Lets a command start another Inkling, each turn of which makes a file in `theirs`. */
async function prepareSecondInstance({write}) {
	const replies = Array.from({length: 20}, (_, index) => [
		call('create_file', {file: `theirs/${index}`, content: ''}),
		'Done.',
	]);
	const {url} = await scriptedServer(replies.flat());
	write(
		'../second',
		`NODE_OPTIONS= OPENAI_API_KEY=dummy OPENAI_BASE_URL=${url} '${process.execPath}' '${cliPath}' -p theirs`,
	);
}

const seeds = Array.from({length: Number(process.env.UNDO_SEEDS ?? 4)}, (_, index) => index + 1);

test.for(seeds)('random calls, commands and kills are undone byte for byte (seed %i)', async (seed, context) => {
	needs(context, 'git');
	const folder = await setUp([], files);
	const {run, server, project, write, read} = folder;
	const sh = shellIn(folder);
	sh(`git init -qb main; printf 'mine\ntheirs\n' > .git/info/exclude; git add -A; ${git} commit -qm one
		git checkout -qb side; echo side > b; ${git} commit -qam side; git checkout -q main
		echo two >> b; ${git} commit -qam two; echo stashed > a; ${git} stash -q`);
	await prepareSecondInstance(folder);
	const state = () => ({
		files: Object.entries(treeOf(project)).filter(([name]) => !/^(\.git(\/|$)|mine$)/.test(name)),
		git: sh(gitStateScript),
	});
	const start = state();
	const turns = fc.sample(randomTurn, {seed, numRuns: 5, unbiased: true});
	let saves = 0;
	const afterSave = reply => () => write('mine', `${++saves}`) ?? reply;
	for (const {answers, changesBeforeKill} of turns) {
		// The first command closes a turn that was killed, which the user's next save would otherwise be part of.
		const replies = [
			call('run_command', {command: 'touch ../began'}),
			...answers.map(answer => afterSave(calls(...answer))),
		];
		server.script.splice(0, Infinity, ...replies, 'Done.');
		const env = killedAtChange(folder, {spared: changesBeforeKill ?? -1});
		const {stdout} = await run(['-p', 'tidy up', '--mode', 'full', '--output-format', 'json'], {env});
		if (stdout) expect(JSON.parse(stdout).files_changed.filter(file => /^(mine|theirs)/.test(file))).toEqual([]);
		await commandsEnded(project);
	}
	const end = state();
	// The next run removes what a killed edit has left.
	end.files = end.files.filter(([name]) => !name.endsWith('.tmp'));
	expect(end).not.toEqual(start);

	const reverse = async (direction, options) => {
		const result = await run([direction], options);
		const isDoubted = /^"\w+( up)?" was cut short|^Something else was at work/.test(result.stderr);
		return isDoubted && !result.stderr.includes('conflict:') ? run([direction, '--force'], options) : result;
	};
	for (const [direction, expected] of [
		['undo', start],
		['redo', end],
		['undo', start],
	]) {
		for (const spared of turns.flatMap(turn => turn.changesBeforeUndoKill ?? []))
			await reverse(direction, {env: killedAtChange(folder, {spared})});
		let result;
		do result = await reverse(direction);
		while (result.code === 0);
		expect(result.stderr).toMatch(new RegExp(`^Nothing to ${direction}\\.`));
		expect([state(), read('mine')]).toEqual([expected, `${saves}`]);
	}
	sh('git fsck --no-dangling');
});
