// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell scripts
import {execFileSync} from 'node:child_process';
import fc from 'fast-check';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {CommandArguments} from '../../source/extensions/commands/arguments.ts';
import {declare, loadIn} from '../support/declared.ts';
import {scratch} from '../support/scratch.ts';

/** Each prints `<VALUE>`, with the placeholder at `§`. */
const wholeWords = [
	`printf '<%s>' §`,
	`printf '<%s>' "§"`,
	`printf '<%s>' '§'`,
	`printf %s \\<§\\>`,
	`printf '<%s>' $none§`,
	`printf '<%s>' §>&1`,
	`printf 2>&1 '<%s>' §`,
	`v=§; printf '<%s>' "$v"`,
	`export v=§; printf '<%s>' "$v"`,
	`for v in §; do printf '<%s>' "$v"; done`,
	`[ -z § ]; printf '<%s>' §`,
];
const longerStrings = [
	`printf %s "<§>"`,
	`printf %s '<§>'`,
	`printf %s $'<§>'`,
	`printf %s "<$none§>"`,
	`printf %s "$(printf '<%s>' "§")"`,
	`printf %s "$(printf %s "$(printf '<%s>' §)")"`,
];
/** Each leaves the output as it is, but would mislead a count of quotes. */
const surroundings = [
	'¶',
	`: "it's"; ¶`,
	`: \\' '"' é😀; ¶`,
	`: $'\\''; ¶`,
	`: "$(: '"')" \`: "'"\`; ¶`,
	`: $((1 << 2)) "\${none:-"'"}"; ¶`,
	`# it's §\n¶`,
	`: <<'END'\nit's "\nEND\n¶`,
	'( ¶ )',
	'case a in a) ¶;; esac',
	'f() { ¶; }; f',
];
const hazardous = [
	'echo $((§))',
	'echo "$[§ + 1]"',
	'((§))',
	'for ((i = §; i < 0; i++)); do :; done',
	'[[ § -eq 1 ]]',
	'[[ -v § ]]',
	'a[§]=1',
	'a=([§]=1)',
	'declare -i n=§',
	'unset §',
	'printf -v § x',
	'echo $(($(echo §)))',
	'echo ${PWD:§}',
	'echo "${none:-§}"',
	'echo `echo §`',
	'cat <<END\n§\nEND',
	`cat <<'END'\n§\nEND`,
	'echo \\§',
	'echo "\\§"',
	`echo $'\\§'`,
	'echo $§',
	'eval echo §',
	`sh -c 'echo §'`,
	'true && sh >/dev/null -c "echo §"',
	'sh <<< §',
	'if then ) §',
	'echo =~ ${PWD: ]]=§}',
];

const scripts = (commands, numRuns) =>
	fc.sample(
		fc
			.tuple(fc.constantFrom(...commands), fc.array(fc.constantFrom(...surroundings), {maxLength: 2}))
			.map(([command, layers]) => layers.reduce((inner, layer) => layer.replace('¶', () => inner), command)),
		{seed: 1, numRuns},
	);
const pieces = [...`'"\`\\$ \n#;*~!2é`, '$(touch made)', '; touch made; ', '{a,b}', 'a=b', '$HOME', '\nEND\n', '$1'];
const values = (seed, numRuns) =>
	fc.sample(fc.string({unit: fc.constantFrom(...pieces), minLength: 1, maxLength: 6}), {seed, numRuns});

const fill = (script, argument, placeholder = '$ARGUMENTS') => {
	const body = script.replaceAll('§', () => placeholder);
	return new CommandArguments(body, argument, {CLAUDE_X: argument}).inCommand(body);
};
const bash = (command, {project}) =>
	execFileSync('bash', ['--norc', '-c', command], {cwd: project, env: {PATH: process.env.PATH}, encoding: 'utf8'});

test("a command's argument reaches real bash unchanged, wherever it stands", async () => {
	const folder = scratch({});
	for (const [seed, script] of scripts([...wholeWords, ...longerStrings], 200).entries()) {
		for (const value of values(seed, 2)) {
			// A variable, since typed text is first split into words by its own quotes.
			const command = await fill(script, value, '${CLAUDE_X}');
			expect(bash(command, folder), command).toBe(`<${value}>`);
		}
	}
	expect(folder.exists('made')).toBe(false);
});

test("a declared tool's argument reaches real bash unchanged, wherever it stands", async () => {
	const all = scripts(wholeWords, 40).map(script => script.replaceAll('§', "{{ get('x') }}"));
	const tools = all.map((script, index) => declare({exec: {script}}, undefined, `tool${index}`));
	const folder = scratch(Object.assign({}, ...tools));
	// Such a script is run by `sh`, which on some systems is bash.
	fs.ensureSymlinkSync(bash('command -v bash', folder).trim(), `${folder.home}/bin/sh`);
	const {use, warnings} = await loadIn(folder, {env: {PATH: `${folder.home}/bin:${process.env.PATH}`}});
	expect(warnings).toBe('');
	for (const [index, script] of all.entries()) {
		for (const x of values(index, 2)) expect((await use(`tool${index}`, {x})).text, script).toBe(`<${x}>`);
	}
	expect(folder.exists('made')).toBe(false);
});

test.each(hazardous)('%j is refused, as a command and as a declared tool', async script => {
	await expect(fill(script, 'a[$(touch made)]')).rejects.toThrow(/^\$ARGUMENTS stands .*; give it only/s);
	const {warnings} = await loadIn(scratch(declare({exec: {script: script.replace('§', "{{ get('x') }}")}})));
	expect(warnings).toContain('cannot be made safe');
});

test.each([
	['echo $((§ + 1))', '41', '42'],
	['echo ${none:-§}', 'origin/main', 'origin/main'],
	[`sh -c 'echo §'`, 'two words', 'two words'],
	['sh -c "§"', `echo "it's" | cat`, "it's"],
	['§', `printf '<%s>' "a b" ;`, '<a b><;>'],
	['printf "<%s>" §', 'a "b c"', '<a><b c>'],
	['v=§ printenv v', 'a echo', 'a echo'],
	['[[ "§" == "a;" ]] && echo same', 'a;', 'same'],
	['echo a # §', 'b\necho c', 'a'],
	['[[ § ]] && echo set', '1 -eq 2', 'set'],
	['all=(§); echo ${#all[@]}', 'a "b c"', '2'],
	['echo a §#b', '', 'a #b'],
])('%s with %j prints %s', async (script, argument, output) => {
	expect(bash(await fill(script, argument), scratch({})).trim()).toBe(output);
});
