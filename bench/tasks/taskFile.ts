import fs from 'fs-extra';
import {z} from 'zod';
import {placeFunction, pythonStatements} from './bareAnswer.ts';
import {runTest} from './confine.ts';
import type {Files, Task} from './task.ts';

/** A line of HumanEvalFix's Python set. `prompt` is the source up to the end of the function's docstring. */
const entrySchema = z.object({
	task_id: z.string().regex(/^[\w/-]*\d$/),
	entry_point: z.string().regex(/^\w+$/),
	prompt: z.string(),
	buggy_solution: z.string(),
	canonical_solution: z.string(),
	test: z.string(),
});

type Layout = {source: string; test: string; command: string; others: Files};

const logging = 'import sys\n\n\ndef warn(message):\n    print("warning:", message, file=sys.stderr)\n';

const layouts: Array<(name: string) => Layout> = [
	() => ({
		source: 'solution.py',
		test: 'test_solution.py',
		command: 'python3 test_solution.py',
		others: {'README.md': '# Exercises\n\nSmall Python functions, each with its test.\n'},
	}),
	name => ({
		source: `${name.toLowerCase()}_impl.py`,
		test: 'check.py',
		command: 'python3 check.py',
		others: {'NOTES.txt': 'To do: add type hints, and publish the package.\n', 'log.py': logging},
	}),
	() => ({
		source: 'toolbox/core.py',
		test: 'tests/test_core.py',
		command: 'python3 -m tests.test_core',
		others: {
			'README.md': '# Toolbox\n\nHelpers that our scripts share. Test with `python3 -m tests.test_core`.\n',
			'toolbox/__init__.py': '',
			'toolbox/log.py': logging,
			'tests/__init__.py': '',
		},
	}),
	() => ({
		source: 'lib/helpers.py',
		test: 'run_tests.py',
		command: 'python3 run_tests.py',
		others: {
			'pyproject.toml': '[project]\nname = "demo"\nversion = "0.3.1"\n',
			'lib/settings.py': 'VERBOSE = False\nRETRIES = 3\n',
		},
	}),
];

/** Their count shares no factor with that of the layouts, so each meets every layout. */
const prompts: Array<(name: string, layout: Layout) => string> = [
	(name, {source, command}) => `\`${command}\` fails. Fix the bug in ${name}, in ${source}.`,
	(_, {command}) => `The tests are failing when I run \`${command}\`. Can you find out why and fix it?`,
	name => `${name} gives wrong results for some inputs. Please fix it.`,
	(_, {source}) => `There's a bug somewhere in ${source}, it doesn't do what the docstring says. Fix it.`,
	(_, {command}) => `make ${command} pass without changing the test`,
];

function cycle<T>(list: T[], index: number): T {
	return list[index % list.length] as T;
}

function toTask(entry: z.infer<typeof entrySchema>): Task {
	const {entry_point: name} = entry;
	const number = Number(/\d+$/.exec(entry.task_id));
	// Halved, so that the even and the odd tasks have the same mix.
	const variant = Math.floor(number / 2);
	const layout = cycle(layouts, variant)(name);
	const module = layout.source.replace(/\.py$/, '').replaceAll('/', '.');
	const sourceWith = (body: string) => `${(entry.prompt + body).trim()}\n`;
	const source = sourceWith(entry.buggy_solution);
	const imported = pythonStatements(source).flatMap(({defines}) =>
		defines && (defines === name || entry.test.includes(`${defines}(`)) ? defines : [],
	);
	const testCode = `from ${module} import ${imported.join(', ')}\n\n\n${entry.test.trim()}\n`;
	const files = {...layout.others, [layout.source]: source, [layout.test]: testCode};
	const test = {command: layout.command, file: layout.test};
	return {
		name: entry.task_id.toLowerCase().replaceAll('/', '-'),
		number,
		prompt: cycle(prompts, variant)(name, layout),
		files,
		test,
		bare: {
			prompt: [
				`${layout.source}:\n\`\`\`python\n${source}\`\`\``,
				`${layout.test}:\n\`\`\`python\n${testCode}\`\`\``,
				`The test fails because of a bug in ${name}. Reply with the corrected function in a code block.`,
			].join('\n\n'),
			place: answer => ({[layout.source]: placeFunction(answer, source, name, module)}),
		},
		solution: {...files, [layout.source]: sourceWith(entry.canonical_solution)},
		judge: after => runTest({...after, [layout.test]: testCode}, test),
	};
}

/** Makes a small project of each line of a JSONL file of buggy Python functions. */
export function readTaskFile(file: string): Task[] {
	const lines = fs.readFileSync(file, 'utf8').split('\n');
	return lines.flatMap((line, index) => {
		try {
			return line.trim() ? toTask(entrySchema.parse(JSON.parse(line))) : [];
		} catch {
			const fields = Object.keys(entrySchema.shape).join(', ');
			throw new Error(`Line ${index + 1} of ${file} is not a task: it must be a JSON object with ${fields}.`);
		}
	});
}
