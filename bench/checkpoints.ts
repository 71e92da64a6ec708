// What a checkpoint adds to a file edit and to a command, in a project of 20,000 files.
import {tmpdir} from 'node:os';
import path from 'node:path';
import {setTimeout} from 'node:timers/promises';
import fs from 'fs-extra';
import {Events} from '../source/protocol/events.ts';
import {Checkpoints, type Scope} from '../source/workspace/checkpoints/checkpoints.ts';

const root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), 'inkling-bench-')));
const project = path.join(root, 'project');
const fileAt = (index: number) => path.join(project, `part${index % 25}`, `folder${index % 1000}`, `file${index}.ts`);
const contentOf = (value: number) => `export const value = ${value};\n`.repeat(150);
const open = () =>
	new Checkpoints({project, home: path.join(root, 'home'), dataFolder: path.join(root, 'data'), events: new Events()});

let edits = 0;

async function overhead(checkpoints: Checkpoints, scope: Scope): Promise<number> {
	const started = performance.now();
	const after = await checkpoints.before(scope);
	const paused = performance.now();
	fs.writeFileSync(fileAt(0), contentOf(--edits));
	const resumed = performance.now();
	await after();
	return performance.now() - resumed + paused - started;
}

async function measure(name: string, checkpoints: Checkpoints, scope: Scope, runs: number): Promise<void> {
	const times: number[] = [];
	const cpuBefore = process.cpuUsage();
	checkpoints.beginTurn({id: name, label: name});
	for (let run = 0; run < runs; run++) times.push(await overhead(checkpoints, scope));
	await checkpoints.endTurn();
	const {user, system} = process.cpuUsage(cpuBefore);
	times.sort((a, b) => a - b);
	const spread = runs > 1 ? ` (median of ${runs}; slowest ${times.at(-1)?.toFixed(1)})` : '';
	console.log(
		`${name}: ${times[runs >> 1]?.toFixed(2)} ms${spread}, mean CPU ${((user + system) / 1000 / runs).toFixed(1)} ms`,
	);
}

try {
	for (let index = 0; index < 20_000; index++) fs.outputFileSync(fileAt(index), contentOf(index));
	for (let index = 0; index < 5000; index++)
		fs.outputFileSync(path.join(project, 'node_modules', `package${index % 250}`, `${index}.js`), '');
	await setTimeout(2500);
	const checkpoints = open();
	await measure('File edit', checkpoints, [fileAt(0)], 101);
	await measure('First command ever', checkpoints, 'project', 1);
	await measure('Later command', checkpoints, 'project', 21);
	await measure('First command of a later run', open(), 'project', 1);
} finally {
	fs.removeSync(root);
}
