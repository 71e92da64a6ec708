import * as z from 'zod/mini';
import {type Briefing, Chat} from '../source/assistant/chat.ts';
import {runTurn, type TurnReport} from '../source/assistant/turn.ts';
import {type ChatEvent, Events} from '../source/base/events.ts';
import {count, oneLine} from '../source/base/text.ts';
import type {Host} from '../source/extensions/extension.ts';
import {Refusal} from '../source/permissions/permissions.ts';
import {Executor} from '../source/toolkit/executor.ts';
import type {ToolRegistry} from '../source/toolkit/registry.ts';
import {createNamedTool, resultLimit, type ToolContext, type ToolOutput, toolOutput} from '../source/toolkit/tool.ts';
import {Workspace} from '../source/toolkit/workspace.ts';

const name = 'subagent';
const maxAtOnce = 4;

/** Models with windows this small choose worse with each tool added, and seldom delegate well. */
const smallWindow = 8192;

/** The command tools are read-only in plan mode alone. */
const withheld = [name, 'run_command', 'check_command'];

const role =
	'You are a subagent, and can only read. Find the answer to the question, and give it with the paths it rests on. ' +
	'Only your last message is passed on.';

type Parent = Host & {
	chat: Chat;
	briefing(window: number | undefined, scope: ToolRegistry, role: string): Promise<Briefing>;
};

function progressOf(event: ChatEvent): string | undefined {
	if (event.type === 'tool_call') return event.title;
	if (event.type === 'retry') return event.reason;
	return event.type === 'notice' ? event.text : undefined;
}

function assemble(parent: Parent, events: Events): {chat: Chat; executor: Executor} {
	const {settings, permissions, participants} = parent;
	const readers = parent.registry.definitions().filter(tool => tool.readOnly && !withheld.includes(tool.name));
	const registry = parent.registry.createScoped(readers.map(tool => tool.name));
	// A workspace of its own, so that what it reads does not count as seen by the main model.
	const workspace = new Workspace(parent.workspace);
	const executor = new Executor({registry, events, workspace, permissions, interceptors: participants});
	const briefing = (window?: number) => parent.briefing(window, registry, role);
	const chat = new Chat({settings, events, model: parent.chat.model, briefing});
	executor.limit = () => Math.min(resultLimit, chat.window.resultLimit);
	return {chat, executor};
}

function conclusionOf({outcome, error, answer, calls}: TurnReport): ToolOutput {
	if (outcome !== 'done') throw new Error(`The subagent did not finish: ${error}`);
	const refused = calls.find(({result}) => result?.status === 'refused')?.result;
	if (refused)
		throw new Refusal(`${refused.title}: ${refused.text}\nWithout that, the answer is:\n${answer}`, refused.remedy);
	return toolOutput({text: answer, display: {kind: 'summary', text: count(calls.length, 'call')}});
}

async function ask(parent: Parent, question: string, {signal, progress}: ToolContext): Promise<ToolOutput> {
	signal.throwIfAborted();
	const events = new Events();
	events.subscribe(event => {
		if (event.type === 'usage') parent.events.emit(event);
		const line = progressOf(event);
		if (line) progress(`${oneLine(line)}\n`);
	});
	const subagent = assemble(parent, events);
	const interrupt = () => subagent.chat.interrupt();
	signal.addEventListener('abort', interrupt);
	const report = await runTurn(subagent, question).finally(() => signal.removeEventListener('abort', interrupt));
	signal.throwIfAborted();
	return conclusionOf(report);
}

/** Adds the tool that hands a question to a fresh, read-only conversation. */
export function addSubagents(parent: Parent): void {
	const running = new Set<Promise<unknown>>();
	const tool = createNamedTool({
		name,
		description: 'Have a read-only agent research a broad question.',
		parameters: z.object({question: z.string()}),
		readOnly: true,
		timeoutSeconds: Number.POSITIVE_INFINITY,
		// This keeps it in order with the changes that the same answer makes.
		effects: () => [{kind: 'read', path: '.'}],
		title: ({question}) => `Subagent: ${oneLine(question, 100)}`,
		async execute({question}, context) {
			if (!question.trim()) throw new Error('The question is empty.');
			while (running.size >= maxAtOnce) await Promise.race(running).catch(() => {});
			const work: Promise<ToolOutput> = ask(parent, question, context).finally(() => running.delete(work));
			running.add(work);
			return work;
		},
	});
	parent.registry.add(tool);
	parent.participants.push({
		offer: (tools, window) => (window && window <= smallWindow ? tools.filter(each => each.name !== name) : tools),
	});
}
