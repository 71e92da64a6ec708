import {existsSync} from 'node:fs';
import path from 'node:path';
import type {ChatEvent} from '../../source/base/events.ts';
import {inside} from './confine.ts';
import {type Files, readFiles, type Task} from './task.ts';

type Setting = {baseUrl: string; model: string; window: number; task: Task};

/** `files` go under the home folder, as JSON. */
type Start = {args: string[]; env?: Record<string, string>; files?: Record<string, unknown>};

export type CommandRun = {command: string; failed: boolean};

export type Contestant = {
	/** The shell command that starts it, unless the user gives one. */
	command?: string;
	/** Whether it can be tried on a task. By default it can. */
	takes?(task: Task): boolean;
	start(setting: Setting): Start;
	/** The files that its printed answer stands for, if it writes none itself. */
	place?(task: Task, printed: string): Files | undefined;
	/** The commands that it ran, in order, from the conversation that it saved in its home. */
	commandRuns?(home: string): CommandRun[];
};

const apiKey = 'dummy-key';

function savedLines<Line>(home: string, folder: string): Line[] {
	const files = existsSync(path.join(home, folder)) ? readFiles(path.join(home, folder)) : {};
	const logs = Object.entries(files).filter(([file]) => file.endsWith('.jsonl'));
	// What follows the last line break may be half written.
	return logs.flatMap(([, log]) => log.split('\n').slice(0, -1)).map(line => JSON.parse(line));
}

/** Sends one request, and prints the answer. */
const askOnce = `
const [url, model, content] = process.argv.slice(1);
const body = JSON.stringify({model, messages: [{role: 'user', content}], stream: true});
require('node:http').request(url + '/chat/completions', {method: 'POST'}, async response => {
	for await (const line of require('node:readline').createInterface({input: response})) {
		if (line.startsWith('data: {')) process.stdout.write(JSON.parse(line.slice(6)).choices?.[0]?.delta.content ?? '');
	}
	process.exitCode = response.statusCode === 200 ? 0 : 1;
}).end(body);`;

const bare: Contestant = {
	command: 'node',
	takes: task => task.bare !== undefined,
	start: ({baseUrl, model, task}) => ({args: ['-e', askOnce, baseUrl, model, task.bare?.prompt ?? '']}),
	place: (task, printed) => task.bare?.place(printed),
};

function inkling(flags: (task: Task) => string[]): Contestant {
	return {
		start: ({baseUrl, model, task}) => ({
			args: ['--base-url', baseUrl, '-m', model, ...flags(task), '-p', task.prompt],
		}),
		commandRuns: home =>
			savedLines<ChatEvent>(home, '.local/share/inkling/conversations').flatMap(event => {
				const ran = event.type === 'tool_result' && event.message.ran;
				return ran && !ran.running ? {command: ran.command, failed: ran.exitCode !== 0} : [];
			}),
	};
}

type PiPart = {id?: string; name?: string; arguments?: {command?: string}};
type PiLine = {message?: {content?: string | PiPart[]; toolCallId?: string; isError?: boolean}};

const pi: Contestant = {
	start: ({baseUrl, model, window, task}) => ({
		args: ['--model', `bench/${model}`, '-p', task.prompt],
		env: {PI_OFFLINE: '1', PI_TELEMETRY: '0'},
		files: {
			'.pi/agent/models.json': {
				providers: {bench: {baseUrl, api: 'openai-completions', apiKey, models: [{id: model, contextWindow: window}]}},
			},
			// Its default reserve is larger than a small window, so it would compact after every answer.
			'.pi/agent/settings.json': {compaction: {reserveTokens: Math.min(16_384, Math.floor(window / 4))}},
		},
	}),
	commandRuns(home) {
		const messages = savedLines<PiLine>(home, '.pi/agent/sessions').flatMap(({message}) => message ?? []);
		const parts = messages.flatMap(({content}) => (Array.isArray(content) ? content : []));
		return messages.flatMap(({toolCallId, isError}) => {
			const command = parts.find(({id, name}) => name === 'bash' && id === toolCallId)?.arguments?.command;
			return command ? {command, failed: isError === true} : [];
		});
	},
};

const nanocoder: Contestant = {
	start: ({baseUrl, model, window, task}) => ({
		args: ['--mode', 'yolo', 'run', task.prompt],
		env: {NANOCODER_CONTEXT_LIMIT: String(window)},
		files: {
			'.config/nanocoder/agents.config.json': {
				nanocoder: {
					providers: [{name: 'bench', baseUrl, apiKey, models: [model], requestTimeout: -1, socketTimeout: -1}],
				},
			},
			'.config/nanocoder/nanocoder-preferences.json': {
				lastProvider: 'bench',
				lastModel: model,
				trustedDirectories: [inside.project],
			},
		},
	}),
};

export const contestants: Record<string, Contestant> = {
	bare,
	inkling: inkling(() => []),
	'inkling-auto': inkling(() => ['--mode', 'auto']),
	'inkling-attempts': {
		...inkling(task => ['--check', task.test?.command ?? '', '--attempts', '3']),
		takes: task => task.test !== undefined,
	},
	pi,
	nanocoder,
};
