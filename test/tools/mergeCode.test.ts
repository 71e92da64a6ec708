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
