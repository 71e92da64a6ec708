import {tmpdir} from 'node:os';
import path from 'node:path';
import {fileURLToPath} from 'node:url';
import {parseArgs} from 'node:util';
import fs from 'fs-extra';
import {runCommand, wholeNumber} from '../realModel/command.ts';
import {attempt, type Result} from './attempt.ts';
import {tasks} from './tasks.ts';

const USAGE = `Usage: tsx bench/tasks/run.ts --base-url URL --model ID [options]

Gives each assistant the same small tasks on one Chat Completions endpoint, and judges the files it leaves.
The assistants run the model's commands unconfined, so run this in a container or a sandbox.

  --run NAME=COMMAND  inkling, pi or nanocoder, and the shell command that starts it, with absolute paths.
                      Repeatable (default: this checkout's build of Inkling)
  --tasks WHICH       all, open, held-out, or names parted by commas (default all)
  --out FOLDER        Keeps each attempt's transcript there
  --window N          The model's window in tokens (default 8192)
  --requests N        Answers allowed for a task (default 5)
  --output N          Tokens allowed for an answer (default 200)
  --seconds N         Time allowed for a task (default 600)

BENCH_API_KEY is sent to the endpoint, if set. The assistants never see it.`;

const ownBuild = `inkling="${process.execPath}" "${fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url))}"`;

function chosenTasks(which: string) {
	if (which === 'all') return tasks;
	if (which === 'open' || which === 'held-out') return tasks.filter(task => !task.heldOut === (which === 'open'));
	return which.split(',').map(name => {
		const task = tasks.find(task => task.name === name);
		if (!task) throw new Error(`There is no task "${name}". The tasks are ${tasks.map(task => task.name).join(', ')}.`);
		return task;
	});
}

function summarize(results: Result[]) {
	const solved = (some: Result[]) => `${some.filter(result => !result.fault).length}/${some.length}`;
	const total = (key: 'requests' | 'sent' | 'generated' | 'seconds') =>
		Math.round(results.reduce((sum, result) => sum + result[key], 0));
	return {
		solved: solved(results),
		'held out': solved(results.filter(result => result.heldOut)),
		stopped: results.filter(result => result.stoppedBy).length,
		requests: total('requests'),
		'tokens sent': total('sent'),
		'tokens generated': total('generated'),
		seconds: total('seconds'),
	};
}

runCommand(async () => {
	const {values} = parseArgs({
		options: {
			'base-url': {type: 'string'},
			model: {type: 'string'},
			run: {type: 'string', multiple: true, default: [ownBuild]},
			tasks: {type: 'string', default: 'all'},
			out: {type: 'string'},
			window: {type: 'string', default: '8192'},
			requests: {type: 'string', default: '5'},
			output: {type: 'string', default: '200'},
			seconds: {type: 'string', default: '600'},
			help: {type: 'boolean', short: 'h'},
		},
	});
	const {'base-url': baseUrl, model} = values;
	if (values.help) return console.log(USAGE);
	if (!baseUrl || !model) throw new Error(USAGE);
	const chosen = chosenTasks(values.tasks);
	const rules = {
		baseUrl,
		model,
		apiKey: process.env.BENCH_API_KEY,
		window: wholeNumber('--window', values.window, 2 ** 31 - 1),
		maxRequests: wholeNumber('--requests', values.requests, 1000),
		maxOutput: wholeNumber('--output', values.output, 1_000_000),
		seconds: wholeNumber('--seconds', values.seconds, 86_400),
		// Always the same short path: it is in the prompts, and a small model has to copy it.
		project: path.join(fs.realpathSync(tmpdir()), 'demo'),
		home: path.join(fs.realpathSync(tmpdir()), 'demo-home'),
	};
	for (const folder of [rules.project, rules.home]) {
		if (fs.existsSync(folder)) throw new Error(`${folder} is in the way; set TMPDIR to another folder.`);
		fs.mkdirSync(folder, {mode: 0o700});
		process.once('exit', () => fs.removeSync(folder));
	}
	const table: Record<string, ReturnType<typeof summarize>> = {};
	for (const entry of values.run) {
		const [, name, command] = /^(\w+)=(.+)$/s.exec(entry) ?? [];
		if (!name || !command) throw new Error(`--run takes NAME=COMMAND, got "${entry}".`);
		const results: Result[] = [];
		for (const task of chosen) {
			const result = await attempt(name, command, task, rules);
			results.push(result);
			if (values.out) fs.outputJsonSync(path.join(values.out, name, `${task.name}.json`), result, {spaces: '\t'});
			const stop = result.stoppedBy ? `, stopped at the limit of ${result.stoppedBy}` : '';
			console.error(`${name} ${task.name}: ${result.fault ?? 'solved'} (${Math.round(result.seconds)} s${stop})`);
		}
		table[name] = summarize(results);
	}
	console.table(table);
});
