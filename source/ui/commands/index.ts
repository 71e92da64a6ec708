import type {Assistant} from '../../assistant/assistant.ts';
import {runOwnCommand} from '../../assistant/ownCommand.ts';
import {oneLine} from '../../protocol/text.ts';
import type {Command, CommandContext} from './command.ts';
import {clear, compact, copy, exportCommand, resume} from './conversation.ts';
import {doctor} from './doctor.ts';
import {helpFor} from './help.ts';
import {context, cost, mode, permissions, tools} from './inspect.ts';
import {model} from './model.ts';
import {nearest} from './nearest.ts';
import {reports} from './reports.ts';
import {diff, redo, rewind, undo} from './undo.ts';

const exit: Command = {name: 'exit', description: 'Leave Inkling', anyTime: true, run: ui => ui.exit()};

const builtIn: Command[] = [
	helpFor(allCommands),
	model,
	mode,
	clear,
	compact,
	resume,
	rewind,
	undo,
	redo,
	diff,
	context,
	cost,
	copy,
	exportCommand,
	tools,
	permissions,
	...reports,
	doctor,
	exit,
];

/** The terminal's own commands, then those that stand for a prompt. */
export function allCommands(assistant: Assistant): Array<Pick<Command, 'name' | 'description'>> {
	return [
		...builtIn,
		...[...assistant.prompts.values()].filter(({name}) => !builtIn.some(command => command.name === name)),
	];
}

async function runShell({assistant, signal}: CommandContext, command: string): Promise<void> {
	if (!command) throw new Error('Give a command after the !, such as !git status.');
	const {text} = await runOwnCommand(assistant, {command, title: `Run ${oneLine(command)}`, confined: false, signal});
	assistant.chat.tell(`The user ran this command: ${command}\n${text}`);
}

/** Runs a line that starts with `/` or `!`. Returns false if it stands for a prompt, and so goes to the model. */
export async function runCommand(line: string, ui: CommandContext): Promise<boolean> {
	const [, typed = '', argument = ''] = /^(!|\/\S+)\s*(.*)$/s.exec(line) ?? [];
	const name = typed.slice(1).toLowerCase();
	const command = builtIn.find(each => each.name === name);
	if (typed !== '!' && !command) {
		await ui.assistant.ready();
		if (ui.assistant.prompts.has(name)) return false;
		ui.composer.set(line);
		throw new Error(
			`There is no command ${typed}. Did you mean /${nearest(
				name,
				allCommands(ui.assistant).map(each => each.name),
			)}?`,
		);
	}
	if (ui.assistant.chat.busy && !command?.anyTime)
		throw new Error(`${oneLine(line, 40)} has to wait for this turn; Esc stops the turn.`);
	if (command) ui.transcript.showPrompt(line);
	await (command ? command.run(ui, argument) : runShell(ui, argument));
	return true;
}
