import type {Prompt} from '../base/messages.ts';
import type {PromptCommand} from '../extensions/extension.ts';

const init: PromptCommand = {
	name: 'init',
	description: 'Have the model write an AGENTS.md for this project',
	expand: async () =>
		'Look through this project, then write AGENTS.md, or improve the one it has, for a coding assistant that is new here: ' +
		'the commands that build, test and lint it, its layout, and the conventions that the code does not make obvious. ' +
		'Keep it under 60 lines, and put in only what you have seen.',
};

export const builtInPrompts = (): Map<string, PromptCommand> => new Map([[init.name, init]]);

/** A prompt such as `/init` is sent with the text that it stands for. */
export async function expandPrompt(
	prompt: Prompt,
	commands: Map<string, PromptCommand>,
	signal: AbortSignal,
): Promise<Prompt> {
	const [, name = '', argument = ''] = /^\/([\w:-]+)(?:\s+(.*))?$/s.exec(prompt.text) ?? [];
	const text = await commands.get(name.toLowerCase())?.expand(argument.trim(), signal);
	return text === undefined ? prompt : {...prompt, text, typed: prompt.text};
}
