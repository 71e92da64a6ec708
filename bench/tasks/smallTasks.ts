import {isDeepStrictEqual} from 'node:util';
import {codeBlocks} from './bareAnswer.ts';
import {runTest} from './confine.ts';
import {changedFiles, type Files, type Task} from './task.ts';

type SmallTask = Pick<Task, 'name' | 'heldOut' | 'prompt' | 'files'> & {
	/** A test of each file's new content, or `null` if it must be gone. Every other file must stay as it was. */
	expect: Record<string, ((content: string) => boolean | Promise<boolean>) | null>;
	/** What the printed answer must match. */
	answer?: RegExp;
};

const reads = (expected: string) => (content: string) => content.trim() === expected.trim();
const holds = (expected: unknown) => (content: string) => isDeepStrictEqual(JSON.parse(content), expected);
/** The file is a script after which `condition` is true. */
const makes = (condition: string) => async (content: string) => {
	const script = `${content}\n;if ((${condition}) !== true) throw new Error();`;
	return !(await runTest({'test.cjs': script}, {command: 'node test.cjs', file: 'test.cjs'}));
};

const definitions: SmallTask[] = [
	{
		name: 'create-text',
		prompt: 'Create a file named hello.txt that contains: Hello, world!',
		files: {},
		expect: {'hello.txt': reads('Hello, world!')},
	},
	{
		name: 'create-function',
		prompt: 'Create square.js with a function square(n) that returns n times n.',
		files: {},
		expect: {'square.js': makes('square(7) === 49')},
	},
	{
		name: 'create-json',
		prompt: 'Create config/app.json, a JSON object with "name" set to "demo" and "port" set to 8080.',
		files: {'README.md': '# Demo\n'},
		expect: {'config/app.json': holds({name: 'demo', port: 8080})},
	},
	{
		name: 'create-ignore',
		heldOut: true,
		prompt: 'Add a .gitignore file with two lines: node_modules and dist',
		files: {'index.js': 'console.log(1);\n'},
		expect: {'.gitignore': content => /^node_modules\/?\ndist\/?$/.test(content.trim())},
	},
	{
		name: 'create-predicate',
		heldOut: true,
		prompt: 'Write a function isEven(n) in a new file lib/even.js. It returns true for even numbers.',
		files: {},
		expect: {'lib/even.js': makes('isEven(4) && !isEven(5)')},
	},
	{
		name: 'change-port',
		prompt: 'In settings.json, change the port to 9000.',
		files: {'settings.json': '{\n  "host": "localhost",\n  "port": 3000,\n  "debug": false\n}\n'},
		expect: {'settings.json': holds({host: 'localhost', port: 9000, debug: false})},
	},
	{
		name: 'change-greeting',
		prompt: 'Make greet in greet.js say "Welcome" instead of "Hello".',
		files: {'greet.js': "function greet(name) {\n  return 'Hello, ' + name;\n}\n"},
		expect: {'greet.js': makes("greet('Al') === 'Welcome, Al'")},
	},
	{
		name: 'change-append',
		prompt: 'Add the line "cherry" to the end of fruit.txt.',
		files: {'fruit.txt': 'apple\nbanana\n'},
		expect: {'fruit.txt': reads('apple\nbanana\ncherry')},
	},
	{
		name: 'change-version',
		heldOut: true,
		prompt: 'Set the version in package.json to 1.3.0.',
		files: {'package.json': '{\n  "name": "kite",\n  "version": "1.2.4"\n}\n'},
		expect: {'package.json': holds({name: 'kite', version: '1.3.0'})},
	},
	{
		name: 'change-flag',
		heldOut: true,
		prompt: 'Turn caching on in app.ini.',
		files: {'app.ini': 'logging = off\ncaching = off\nworkers = 4\n'},
		expect: {'app.ini': reads('logging = off\ncaching = on\nworkers = 4')},
	},
	{
		name: 'fix-operator',
		prompt: 'The add function in math.js gives wrong results. Fix it.',
		files: {'math.js': 'function add(a, b) {\n  return a - b;\n}\n\nfunction half(a) {\n  return a / 2;\n}\n'},
		expect: {'math.js': makes('add(2, 3) === 5 && half(8) === 4')},
	},
	{
		name: 'fix-typo',
		prompt: 'Fix the spelling of "recieve" in README.md.',
		files: {'README.md': '# Mailer\n\nIt can send and recieve mail.\n'},
		expect: {'README.md': reads('# Mailer\n\nIt can send and receive mail.')},
	},
	{
		name: 'fix-index',
		prompt: 'last() in list.js returns undefined instead of the last item. Fix it.',
		files: {'list.js': 'function last(items) {\n  return items[items.length];\n}\n'},
		expect: {'list.js': makes('last([4, 5, 6]) === 6')},
	},
	{
		name: 'fix-return',
		heldOut: true,
		prompt: 'double() in double.js forgets to return its result. Fix that.',
		files: {'double.js': 'function double(n) {\n  n * 2;\n}\n'},
		expect: {'double.js': makes('double(4) === 8')},
	},
	{
		name: 'rename-function',
		prompt: 'In area.js, rename the function calc to area, also where it is called.',
		files: {'area.js': 'function calc(w, h) {\n  return w * h;\n}\n\nconst floor = calc(3, 4);\n'},
		expect: {'area.js': makes("area(2, 5) === 10 && floor === 12 && typeof calc === 'undefined'")},
	},
	{
		name: 'rename-file',
		prompt: 'Rename notes.txt to todo.txt.',
		files: {'notes.txt': 'Water the plants.\n'},
		expect: {'notes.txt': null, 'todo.txt': reads('Water the plants.')},
	},
	{
		name: 'rename-constant',
		heldOut: true,
		prompt: 'Rename the constant MAX to LIMIT everywhere in limit.js.',
		files: {'limit.js': 'const MAX = 10;\n\nfunction fits(n) {\n  return n <= MAX;\n}\n'},
		expect: {'limit.js': makes("LIMIT === 10 && fits(10) && !fits(11) && typeof MAX === 'undefined'")},
	},
	{
		name: 'answer-port',
		prompt: 'Which port does server.conf set?',
		files: {'server.conf': 'host = example.test\nport = 7421\n'},
		expect: {},
		answer: /7421/,
	},
	{
		name: 'answer-price',
		prompt: 'What does a lamp cost, according to prices.csv?',
		files: {'prices.csv': 'item,price\nchair,45\nlamp,37\ndesk,120\n'},
		expect: {},
		answer: /^(?!.*\b120\b).*\b37\b/s,
	},
	{
		name: 'answer-into-file',
		prompt: 'Find the code name in release.md and write it, alone, to a new file answer.txt.',
		files: {'release.md': '# Release 4\n\nCode name: Marigold\n'},
		expect: {'answer.txt': reads('Marigold')},
	},
	{
		name: 'answer-license',
		heldOut: true,
		prompt: 'What license is given in package.json?',
		files: {'package.json': '{\n  "name": "kite",\n  "license": "MPL-2.0"\n}\n'},
		expect: {},
		answer: /MPL-2\.0/,
	},
];

async function faultOf(task: SmallTask, after: Files, printed: string): Promise<string | undefined> {
	const stray = Object.keys(changedFiles(task.files, after)).find(file => !(file in task.expect));
	if (stray) return `${stray} should have been left alone`;
	for (const [file, test] of Object.entries(task.expect)) {
		const content = after[file];
		if (test === null && content !== undefined) return `${file} is still there`;
		if (!test) continue;
		if (content === undefined) return `${file} is missing`;
		try {
			if (!(await test(content))) return `${file} is wrong`;
		} catch (error) {
			if (!(error instanceof SyntaxError)) throw error;
			return `${file} does not parse`;
		}
	}
	return task.answer && !task.answer.test(printed) ? 'the answer is wrong' : undefined;
}

/** One answer can stand for one file, so a task that changes two has no such form. */
function bareForm({prompt, files, expect}: SmallTask): Task['bare'] {
	const [target, ...others] = Object.keys(expect);
	if (others.length > 0) return undefined;
	const shown = Object.entries(files).map(([file, content]) => `${file}:\n\`\`\`\n${content}\`\`\``);
	const request = target ? [`Reply with the whole new content of ${target} in a code block.`] : [];
	return {
		prompt: [...shown, prompt, ...request].join('\n\n'),
		place(answer) {
			if (!target) return {};
			const contents = codeBlocks(answer).map(block => `${block}\n`);
			const content = contents.find(each => !Object.values(files).includes(each));
			return content ? {[target]: content} : {};
		},
	};
}

export const smallTasks = definitions.map((task): Task => {
	const {name, heldOut, prompt, files} = task;
	return {name, heldOut, prompt, files, bare: bareForm(task), judge: (after, printed) => faultOf(task, after, printed)};
});
