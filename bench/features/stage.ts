import assert from 'node:assert/strict';
import {once} from 'node:events';
import type {ServerResponse} from 'node:http';
import {setTimeout as sleep} from 'node:timers/promises';
import {pointAt, startCli} from '../../test/harness/cli.ts';
import {type Defer, makeFolder} from '../../test/harness/folder.ts';
import {type Body, chunk, done, type Reply, startModel} from '../../test/harness/model.ts';
import {startTerminal} from '../../test/harness/terminal.ts';
import {Inputs} from './inputs.ts';
import {type Sample, stopwatch} from './measure.ts';

export type Stage = Awaited<ReturnType<typeof setStage>>;
export type Terminal = ReturnType<Stage['terminal']>;

/** `under` holds at both sizes. `growth` is the most allowed, where that is less than the input's own. */
export type Row = {name: string; unit?: string; under?: number; growth?: number};

export type Feature = {
	rows: Row[];
	sizes: [usual: number, large: number];
	of: string;
	/** Gives a sample for each row, and throws unless the work was really done. */
	run(stage: Stage, size: number): Promise<Sample[]>;
};

export const vastWindow = ['--context-window', '100000000'];

const patienceMs = 60_000;
const rows = 40;

/** Streams `text` in pieces of `length` characters. */
export const inPieces = (text: string, length: number) => (response: ServerResponse) => {
	response.writeHead(200, {'content-type': 'text/event-stream'});
	const pieces = text.match(new RegExp(`.{1,${length}}`, 'gs')) ?? [];
	response.end(pieces.map(content => chunk({content})).join('') + chunk({}, 'stop') + done);
};

export async function until(holds: () => unknown, explain: () => string): Promise<void> {
	for (const deadline = Date.now() + patienceMs; !holds(); await sleep(2))
		if (Date.now() > deadline) assert.fail(explain());
}

/** A scratch project and home, a scripted model, and the ways to start the built CLI there. */
export async function setStage(defer: Defer, seed: number, cacheHome: string) {
	const folder = makeFolder(defer);
	const model = await startModel(defer);
	pointAt(folder, model.url);
	Object.assign(folder.env, {XDG_CACHE_HOME: cacheHome});
	const start = (args: string[], options?: Parameters<typeof startCli>[3]) => startCli(defer, args, folder, options);

	async function succeeded(running: ReturnType<typeof start>): Promise<string> {
		const {code, stdout, stderr} = await running;
		assert.equal(code, 0, stderr.slice(-1000));
		assert.equal(model.script.length, 0, 'The script was not played to its end.');
		return stdout;
	}

	return {
		...folder,
		model,
		inputs: new Inputs(seed),
		start,
		succeeded,

		/** Times a whole run, start-up included. */
		async whole(args: string[], replies: Reply[] = []): Promise<Sample> {
			model.script.push(...replies);
			const stop = stopwatch();
			await succeeded(start(args));
			return stop();
		},

		/** Times each step of a piped run, from the model's reply to the next request, which carries its `result`. */
		async steps(replies: Reply[], args: string[] = []): Promise<Array<Sample & {result: string}>> {
			const samples: Array<Sample & {result: string}> = [];
			let stop: ReturnType<typeof stopwatch> | undefined;
			const timed = (reply: Reply) => (response: ServerResponse, body: Body) => {
				if (stop) samples.push({...stop(), result: body.messages.at(-1)?.content ?? ''});
				const answer = typeof reply === 'function' ? reply(response, body) : reply;
				stop = stopwatch(running.child.pid);
				return answer;
			};
			model.script.push(...[...replies, 'Done.'].map(timed));
			const running = start(['-p', 'Go.', ...args]);
			await succeeded(running);
			return samples;
		},

		terminal(args: string[] = []) {
			const terminal = startTerminal(defer, folder, {args, columns: 120, rows});
			let prompts = 0;
			const screen = () => terminal.text(rows);
			const sees = (text: string) =>
				until(
					() => screen().includes(text),
					() => `"${text}" is not on the screen:\n${screen()}`,
				);
			return {
				...terminal,
				sees,
				/** Sends a prompt, and times it until `ending` is on the screen. */
				async answer(replies: Reply[], ending: string): Promise<Sample> {
					model.script.push(...replies);
					await sees('scripted');
					const prompt = `Prompt ${++prompts}.`;
					terminal.type(prompt);
					await sees(`› ${prompt}`);
					const stop = stopwatch(terminal.pid());
					terminal.type('\r');
					await sees(ending);
					return stop();
				},
				/** Times each key of `text`, until the terminal gets its frame. The draft so far ends with `before`. */
				async keys(text: string, before = ''): Promise<Sample[]> {
					const samples: Sample[] = [];
					for (const [index, key] of [...text].entries()) {
						const stop = stopwatch(terminal.pid());
						terminal.type(key);
						await once(terminal.output, 'data');
						const {value} = stop();
						await sees(`› ${before}${text.slice(0, index + 1)}`);
						await sleep(10);
						samples.push({value, cpu: stop().cpu});
					}
					return samples;
				},
			};
		},
	};
}
