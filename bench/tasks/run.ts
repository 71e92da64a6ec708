import {tmpdir} from 'node:os';
import path from 'node:path';
import {fileURLToPath} from 'node:url';
import {parseArgs} from 'node:util';
import fs from 'fs-extra';
import {runCommand, wholeNumber} from '../realModel/command.ts';
import {attempt, type Rules} from './attempt.ts';
import {contestants} from './contestants.ts';
import {readRepositoryTasks, repository} from './repositoryTasks.ts';
import {claimFolder, hasResult, loadResults, saveResult, tabulate} from './results.ts';
import {smallTasks} from './smallTasks.ts';
import type {Task} from './task.ts';
import {readTaskFile} from './taskFile.ts';

const USAGE = `Usage: tsx bench/tasks/run.ts --base-url URL --model ID [options]

Gives each contestant the same tasks on one Chat Completions endpoint, and judges the files it leaves.
Contestants and judges run in bubblewrap, so this needs Linux, with bwrap and python3 in /usr/bin.

Tasks (by default, 21 small ones)
  --task-file FILE      Buggy Python functions, as JSONL in HumanEvalFix's form
  --repository FOLDER   Ten changes over several files, given a clone of ${repository.url}
  --tasks WHICH         all, even, odd, open, held-out, or names or numbers parted by commas (default all)
  --limit N             Only the first N of those

Contestants
  --run NAME[=COMMAND]  ${Object.keys(contestants).join(', ')}. Repeatable (default inkling).
                        COMMAND starts it, with absolute paths; Inkling's default is this checkout's build.
                        NAME.LABEL keeps the results of several builds apart
  --mount PATH          Shows a file or folder that COMMAND needs, read-only. Repeatable

Limits
  --window N            The model's window in tokens, for the peers, which must be told (default 8192)
  --requests N          Answers allowed for a task (default 8)
  --output N            Tokens allowed for an answer (default 500)
  --seconds N           Time allowed for a task (default 1800)

Results
  --out FOLDER          Keeps results and transcripts there, and skips the tasks that it already holds
  --report              Only prints the table, from --out
  --verify              Only checks that each judge fails the task as given, and passes its known solution

BENCH_API_KEY is sent to the endpoint, if set. The contestants never see it.`;

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const ownBuild = {
	command: `node "${path.join(checkout, 'dist/cli.cjs')}"`,
	// Not the whole checkout, which holds the judges.
	mounts: ['dist', 'node_modules', 'package.json'].map(name => path.join(checkout, name)),
};

const selections: Record<string, (task: Task) => boolean> = {
	all: () => true,
	even: ({number}) => number !== undefined && number % 2 === 0,
	odd: ({number}) => number !== undefined && number % 2 === 1,
	open: ({heldOut}) => !heldOut,
	'held-out': ({heldOut}) => heldOut === true,
};

function selectTasks(tasks: Task[], which: string): Task[] {
	return which.split(',').flatMap(word => {
		const found = tasks.filter(selections[word] ?? (({name, number}) => word === name || word === String(number)));
		if (found.length === 0) throw new Error(`No task matches "${word}"; see --tasks in --help.`);
		return found;
	});
}

function parseEntry(entry: string) {
	const [, label = '', name = '', given] = /^(([\w-]+)(?:\.[\w.-]+)?)(?:=(.+))?$/s.exec(entry) ?? [];
	const contestant = contestants[name];
	if (!contestant) throw new Error(`--run takes one of ${Object.keys(contestants).join(', ')}, got "${entry}".`);
	const command = given ?? contestant.command;
	if (command) return {label, contestant, command, mounts: []};
	if (name.startsWith('inkling')) return {label, contestant, ...ownBuild};
	throw new Error(`Say how to start ${name}: --run ${name}=COMMAND.`);
}

async function verifyJudges(tasks: Task[]): Promise<void> {
	for (const {name, prompt, files, solution, judge} of tasks) {
		if (!(await judge(files, prompt))) throw new Error(`${name} is solved by doing nothing.`);
		const fault = solution && (await judge(solution, ''));
		if (fault) throw new Error(`${name} rejects its own solution: ${fault}.`);
	}
	const solutions = tasks.filter(task => task.solution).length;
	console.log(`${tasks.length} tasks fail as given, and all ${solutions} known solutions pass.`);
}

async function runEntry(entry: ReturnType<typeof parseEntry>, tasks: Task[], rules: Rules, out: string): Promise<void> {
	const {label, contestant, command, mounts} = entry;
	for (const task of tasks) {
		if (contestant.takes?.(task) === false || hasResult(out, label, task)) continue;
		const result = await attempt(contestant, command, task, {...rules, mounts: [...rules.mounts, ...mounts]});
		saveResult(out, label, task, result);
		const stop = result.stoppedBy ? `, out of ${result.stoppedBy}` : '';
		console.error(`${label} ${task.name}: ${result.fault ?? 'solved'} (${Math.round(result.seconds)} s${stop})`);
	}
}

runCommand(async () => {
	const {values} = parseArgs({
		options: {
			'base-url': {type: 'string'},
			model: {type: 'string'},
			'task-file': {type: 'string'},
			repository: {type: 'string'},
			tasks: {type: 'string', default: 'all'},
			limit: {type: 'string', default: '1000000'},
			run: {type: 'string', multiple: true, default: ['inkling']},
			mount: {type: 'string', multiple: true, default: []},
			window: {type: 'string', default: '8192'},
			requests: {type: 'string', default: '8'},
			output: {type: 'string', default: '500'},
			seconds: {type: 'string', default: '1800'},
			out: {type: 'string'},
			report: {type: 'boolean'},
			verify: {type: 'boolean'},
			help: {type: 'boolean', short: 'h'},
		},
	});
	if (values.help) return console.log(USAGE);
	const {'base-url': baseUrl, model, 'task-file': taskFile} = values;
	const given = [
		...(taskFile ? readTaskFile(taskFile) : []),
		...(values.repository ? await readRepositoryTasks(values.repository) : []),
	];
	const limit = wholeNumber('--limit', values.limit, 1_000_000);
	const tasks = selectTasks(taskFile || values.repository ? given : smallTasks, values.tasks).slice(0, limit);
	if (values.verify) return verifyJudges(tasks);
	if (values.report) {
		if (!values.out) throw new Error('--report needs --out, the folder that holds the results.');
		return console.table(tabulate(loadResults(values.out, tasks)));
	}

	if (!baseUrl || !model) throw new Error(USAGE);
	const entries = values.run.map(parseEntry);
	const conditions = {
		model,
		window: wholeNumber('--window', values.window, 2 ** 31 - 1),
		maxRequests: wholeNumber('--requests', values.requests, 1000),
		maxOutput: wholeNumber('--output', values.output, 1_000_000),
	};
	const rules = {
		...conditions,
		baseUrl,
		apiKey: process.env.BENCH_API_KEY,
		seconds: wholeNumber('--seconds', values.seconds, 86_400),
		mounts: values.mount.map(file => path.resolve(file)),
	};
	const out = values.out ?? fs.mkdtempSync(path.join(tmpdir(), 'inkling-results-'));
	claimFolder(out, conditions);
	for (const entry of entries) await runEntry(entry, tasks, rules, out);
	console.table(tabulate(loadResults(out, tasks)));
	console.error(`The transcripts are in ${out}`);
});
