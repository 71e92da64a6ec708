import type {Assistant} from '../../assistant/assistant.ts';
import {type Command, printPairs} from './command.ts';

const keys: Array<[string, string]> = [
	['enter', 'Send, or steer a running turn'],
	['ctrl+j', 'New line; also alt+enter and shift+enter'],
	['esc', 'Stop the turn; twice, rewind'],
	['shift+tab', 'Change the mode'],
	['ctrl+o', 'Show the last output whole'],
	['ctrl+g', 'Write in your editor'],
	['up, ctrl+r', 'Earlier prompts'],
	['ctrl+c', 'Clear the draft; twice, quit'],
	['@file', 'Attach a file, an image, or lines as in @a.ts:10-20'],
	['!command', 'Run a command, and show the model its output'],
];

export function helpFor(list: (assistant: Assistant) => Array<Pick<Command, 'name' | 'description'>>): Command {
	return {
		name: 'help',
		description: 'List the commands and keys',
		anyTime: true,
		run(ui) {
			printPairs(
				ui,
				list(ui.assistant).map(({name, description}) => [`/${name}`, description]),
			);
			printPairs(ui, keys);
		},
	};
}
