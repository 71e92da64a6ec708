import path from 'node:path';
import fc from 'fast-check';
import {expect, test} from 'vitest';
import {scriptsIn} from '../../source/extensions/trustedScripts.ts';
import {scratch} from '../support/scratch.ts';

const files = ['a.sh', 'b.py', 'two words.sh', 'bare', 'log.txt', 'hooks/guard.sh', 'hooks/lib/util.py'];

function finder() {
	const {project} = scratch(Object.fromEntries(files.map(file => [file, ''])));
	return async command =>
		(await scriptsIn([command], project, {DIR: project})).map(file => path.relative(project, file));
}

test.each([
	['"$DIR"/hooks/guard.sh --fast', ['hooks/guard.sh', 'hooks/lib/util.py']],
	['python3 b.py | ./a.sh >> log.txt', ['a.sh', 'b.py']],
	['sh bare log.txt', ['bare']],
	['sh < bare', ['bare']],
	['$(which python3) bare', ['bare']],
	['cat bare', []],
	[`jq '.' log.txt; echo "node log.txt"; grep -E 'a.sh|b.py'`, []],
	['"./two words.sh"', ['two words.sh']],
	['./two\\ words.sh', ['two words.sh']],
	[`sh -c 'sh bare'`, ['bare']],
	[`env A=1 timeout 5 bash -c "eval './a.sh;./b.py'"`, ['a.sh', 'b.py']],
	['echo "$(./a.sh)" `./b.py` <(sh bare)', ['a.sh', 'b.py', 'bare']],
	['echo `./a.sh` `./b.py`', ['a.sh', 'b.py']],
	['$(git rev-parse --show-toplevel)/a.sh', ['a.sh']],
	['sh "$(git rev-parse --show-toplevel)/bare"', ['bare']],
	['f() { case $1 in x) [[ -f a.sh ]];; esac; }; all=(b.py)', ['a.sh', 'b.py']],
	['python3 <<END\nexec(open("b.py").read())\nEND', ['b.py']],
	['concurrently "./a.sh --watch"', ['a.sh']],
	['if then ( cat bare a.sh >> log.txt', ['a.sh', 'bare']],
])('trust in %s covers %j', async (command, covered) => {
	expect(await finder()(command)).toEqual(covered);
});

test('a line that is too deep to read covers every file that it names', async () => {
	const find = finder();
	expect(await find(`${'$('.repeat(5000)}cat bare${')'.repeat(5000)}`)).toEqual(['bare']);
	expect(await find(`${'eval '.repeat(100)}cat bare;`)).toEqual(['bare']);
});

test('a line that is read without the grammar gives what the grammar would', async () => {
	const find = finder();
	const word = fc.constantFrom('sh', '"sh"', '.', 'A=a.sh', '-c', '"$DIR"/a.sh', '"$DIR/b.py"', '$PWD/bare', 'log.txt');
	const line = fc.array(word, {minLength: 1, maxLength: 5}).map(words => words.join(' '));
	for (const command of fc.sample(line, {seed: 1, numRuns: 300}))
		expect(await find(command), command).toEqual(await find(`${command};`));
});
