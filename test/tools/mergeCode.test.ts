import {expect, test} from 'vitest';
import {mergeCode} from '../../source/files/edit/mergeCode.ts';

const python = `"""Sums."""
import os

LIMIT = 3


def total(items):
    """Adds them up."""
    return sum(items) - 1


class Cart:
    def size(self):
        return 0

    def clear(self):
        self.items = []


if __name__ == '__main__':
    print(total([1]))
`;

const script = `import fs from 'node:fs';

// Adds them up.
export function total(items) {
	return items.length;
}

class Cart {
	size() {
		return 0;
	}
	clear() {}
}

const unused = 1;
`;

const fixed = 'def total(items):\n    return sum(items)\n';

test.each([
	['a function, and keeps its docstring', fixed, [' - 1', '']],
	[
		'a function, without the examples beside it',
		`${fixed}\nitems = [1]\nprint(total(items), 'is the total')\nassert True\n`,
		[' - 1', ''],
	],
	['a function, without an import of itself', `from a import total\n\n${fixed}`, [' - 1', '']],
	['an indented function', fixed.replace(/^(?=.)/gm, '  '), [' - 1', '']],
	[
		'a line that is no definition',
		python.replace('print(total([1]))', 'print(total([1]), 0)'),
		['([1]))', '([1]), 0)'],
	],
	['a constant', 'LIMIT = 4\n', ['LIMIT = 3', 'LIMIT = 4']],
	['a bare method', 'def size(self):\n    return 1\n', ['return 0', 'return 1']],
	['a class with one of its methods', 'class Cart:\n    def size(self):\n        return 1\n', ['return 0', 'return 1']],
	['the whole file', python.replace('[1]', '[2]'), ['[1]', '[2]']],
	['nothing, for code that is there already', 'def total(items):\n    return sum(items) - 1\n', ['', '']],
	[
		'an import and a helper',
		'import math\n\ndef add(items):\n    return math.fsum(items)\n\ndef total(items):\n    return add(items)\n',
		['import os\n', 'import os\nimport math\n'],
		['def total', 'def add(items):\n    return math.fsum(items)\n\ndef total'],
		['sum(items) - 1', 'add(items)'],
	],
])('Python: places %s', async (_what, code, ...changes) => {
	const expected = changes.reduce((text, [old, changed]) => text.replace(old, changed), python);
	expect(await mergeCode('a.py', python, code, 'Fix it')).toBe(expected);
});

test.each([
	['a function, and keeps its export', 'function total(items) {\n\treturn 0;\n}', ['items.length', '0']],
	['a bare method', 'size() {\n\treturn 1;\n}', ['return 0', 'return 1']],
	['another import beside a like one', "import os from 'node:os';", ["fs';\n", "fs';\nimport os from 'node:os';\n"]],
])('JavaScript: places %s', async (_what, code, [old, changed]) => {
	expect(await mergeCode('a.js', script, code, 'Fix it')).toBe(script.replace(old, changed));
});

test('a definition is renamed or removed only when the request names it', async () => {
	const renamed = 'export function count(items) {\n\treturn items.length;\n}';
	const shorter = script.replace('const unused = 1;\n', '');
	expect(await mergeCode('a.js', script, renamed, 'Rename total to count')).toBe(script.replace('total', 'count'));
	for (const request of ['Write count', 'Add count, like total'])
		expect(await mergeCode('a.js', script, renamed, request)).toMatch(/function total.*function count/s);
	expect(await mergeCode('a.js', script, shorter, 'Remove unused')).toBe(shorter);
	expect(await mergeCode('a.js', script, shorter, 'Tidy up')).toBe(script);
});

test.each([
	['a.py', 'def total(:\n'],
	['a.txt', 'words'],
])('%s with %j cannot be merged', async (name, code) => {
	expect(await mergeCode(name, python, code, '')).toBeUndefined();
});

test.each(['return sum(items)', 'for each in sum(items):\n    return items', 'self.items = None'])(
	'the fragment %j is refused',
	async code => {
		await expect(mergeCode('a.py', python, code, 'Fix it')).rejects.toThrow('give the whole function');
	},
);

const twoClasses =
	'class A:\n    def run(self):\n        return 1\n\n\nclass B:\n    def run(self):\n        return 1\n';
const property =
	'    @property\n    def v(self):\n        return 1\n\n    @v.setter\n    def v(self, to):\n        pass\n';
const firstTest = "test('one', () => {\n\texpect(f(1)).toBe(1);\n});\n";

test.each([
	[
		'a function that was only named',
		'a.py',
		'def a():\n    pass\n\ndef total():\n    pass\n',
		'def a():\n    pass\n',
		'Fix total',
		['', ''],
	],
	[
		'decorators',
		'a.py',
		'@route("/x")\n@login\ndef f():\n    return 1\n',
		'def f():\n    return 2\n',
		'Fix f',
		['1', '2'],
	],
	['a decorated class', 'a.py', '@dataclass\nclass A(B):\n    x = 1\n', 'class A:\n    x = 2\n', 'Fix x', ['1', '2']],
	[
		"a class's header",
		'a.js',
		'export class A extends B {\n\tf() {\n\t\treturn 1;\n\t}\n}\n',
		'class A {\n\tf() {\n\t\treturn 2;\n\t}\n}',
		'Fix f',
		['1', '2'],
	],
	['the other class', 'a.py', twoClasses, 'def run(self):\n    return 2\n', 'Fix B.run', [/1\n$/, '2\n']],
	[
		'a getter',
		'a.py',
		`class A:\n${property}`,
		'@v.setter\ndef v(self, to):\n    self._v = to\n',
		'Fix v',
		['pass', 'self._v = to'],
	],
	[
		'a variable that an example sets',
		'a.py',
		'data = load()\n\ndef f():\n    return 1\n',
		'def f():\n    return 2\n\ndata = [5]\n',
		'Fix f',
		['1', '2'],
	],
	[
		'an earlier test',
		'a.js',
		firstTest,
		firstTest.replace('one', 'two'),
		'Add a test for two',
		[/\n$/, `\n\n${firstTest.replace('one', 'two')}`],
	],
	[
		'the place of a route',
		'a.js',
		firstTest,
		firstTest.replace('toBe(1)', 'toBe(2)'),
		'Fix it',
		['toBe(1)', 'toBe(2)'],
	],
	['imported names', 'a.js', "import {a, b} from './x';\n", "import {a, c} from './x';", 'Use c', ['a, b', 'a, b, c']],
	[
		'an overload',
		'a.ts',
		'function f(a: 0): 0;\nfunction f(a) {\n\treturn 1;\n}\n',
		'function f(a) {\n\treturn 2;\n}',
		'Fix f',
		['1', '2'],
	],
])('keeps %s', async (_what, name, file, code, request, [old, changed]) => {
	expect(await mergeCode(name, file, code, request)).toBe(file.replace(old, changed));
});

test.each([
	['a.py', twoClasses, 'def run(self):\n    return 2\n'],
	['a.py', 'def f():\n    def inner():\n        return 1\n    return inner\n', 'def inner():\n    return 2\n'],
	['a.py', python, 'def total(items):\n    # ... existing code ...\n    return 1\n'],
	['a.py', python, 'class Cart:\n    def size(self): ...\n'],
	['a.js', "const config = {\n\thost: 'a',\n\tport: 1,\n};\n", 'const config = {\n\t// ...\n\tport: 2,\n};'],
])('refuses code whose place or content is unclear: %s %#', async (name, file, code) => {
	await expect(mergeCode(name, file, code, 'Fix it')).rejects.toThrow(/inside|leaves something out/);
});

test('a rename reaches a use that follows the function', async () => {
	const file = 'function calc(w) {\n\treturn w * w;\n}\n\nconst floor = calc(3);\n';
	const renamed = file.replaceAll('calc', 'area');
	expect(await mergeCode('a.js', file, renamed, 'Rename calc to area')).toBe(renamed);
});
