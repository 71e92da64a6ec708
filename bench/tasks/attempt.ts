import {spawn} from 'node:child_process';
import {once} from 'node:events';
import path from 'node:path';
import {text} from 'node:stream/consumers';
import fs from 'fs-extra';
import {contestants} from './contestants.ts';
import {type MeterOptions, startMeter, tokensOf} from './meter.ts';
import {type Files, faultOf, type Task} from './tasks.ts';

export type Rules = MeterOptions & {model: string; window: number; seconds: number; project: string; home: string};

/** An assistant's own folders, such as `.nanocoder/`, are not held against it. */
function filesIn(project: string): Files {
	const names = fs.readdirSync(project, {recursive: true, encoding: 'utf8'});
	const files = names.filter(name => !/^\.[^/]*\//.test(name) && fs.lstatSync(path.join(project, name)).isFile());
	return Object.fromEntries(files.map(name => [name, fs.readFileSync(path.join(project, name), 'utf8')]));
}

/** Runs one assistant on one task, with a fresh project, a fresh home and none of the user's environment. */
export async function attempt(name: string, command: string, task: Task, rules: Rules) {
	const contestant = contestants[name];
	if (!contestant) throw new Error(`Unknown assistant "${name}"; choose from ${Object.keys(contestants).join(', ')}.`);
	const {project, home} = rules;
	for (const folder of [project, home]) fs.emptyDirSync(folder);
	for (const [file, content] of Object.entries(task.files)) fs.outputFileSync(path.join(project, file), content);
	const meter = await startMeter(rules);
	const {args, env, files = {}} = contestant({...rules, baseUrl: meter.baseUrl, prompt: task.prompt});
	for (const [file, value] of Object.entries(files)) fs.outputJsonSync(path.join(home, file), value);

	const started = performance.now();
	const child = spawn('sh', ['-c', `exec ${command} "$@"`, name, ...args], {
		cwd: project,
		env: {PATH: process.env.PATH, HOME: home, LANG: 'C.UTF-8', ...env},
		stdio: ['ignore', 'pipe', 'pipe'],
		detached: true,
	});
	let stoppedBy: 'steps' | 'time' | undefined;
	function killGroup(): void {
		try {
			if (child.pid) process.kill(-child.pid, 'SIGKILL');
		} catch {
			// It has ended, with all that it started.
		}
	}
	const stopFor = (limit: typeof stoppedBy) => () => {
		stoppedBy = limit;
		killGroup();
	};
	const timer = setTimeout(stopFor('time'), rules.seconds * 1000);
	meter.spent.addEventListener('abort', stopFor('steps'));
	process.once('exit', killGroup);
	child.once('exit', killGroup);
	const [stdout, stderr, [exitCode]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
	process.off('exit', killGroup);
	clearTimeout(timer);
	meter.stop();

	const {exchanges} = meter;
	if (exchanges.length === 0) throw new Error(`${name} never asked the model. It said:\n${stderr}${stdout}`);
	const after = filesIn(project);
	return {
		task: task.name,
		heldOut: task.heldOut ?? false,
		fault: faultOf(task, after, stdout),
		stoppedBy,
		seconds: (performance.now() - started) / 1000,
		requests: exchanges.length,
		sent: tokensOf(exchanges, 'prompt'),
		generated: tokensOf(exchanges, 'completion'),
		transcript: {exitCode, stdout, stderr, after, exchanges},
	};
}

export type Result = Awaited<ReturnType<typeof attempt>>;
