import type {ToolSpec} from '../../protocol/messages.ts';
import {actionText, describeTool} from './protocol.ts';

export const showFile = (name: string, text: string) =>
	`${name} now contains:\n\`\`\`\n${text.replace(/\n$/, '')}\n\`\`\``;

/** A small model fills in whatever it is offered, mostly wrongly. */
const hiddenTools = ['check_command', 'subagent'];
const shortForms = new Map([
	['read_file', {description: 'Read a file or list a folder.', keep: ['file', 'offset']}],
	['search', {description: 'Find lines by regex pattern. With no pattern, list files.', keep: ['pattern', 'path']}],
	['run_command', {description: 'Run bash.', keep: ['command']}],
]);

/** The tools as a small model is offered them. */
export function simplified(tools: ToolSpec[]): ToolSpec[] {
	return tools
		.filter(tool => !hiddenTools.includes(tool.name))
		.map(tool => {
			const short = shortForms.get(tool.name);
			if (!short) return tool;
			const kept = Object.entries(tool.parameters.properties ?? {}).filter(([key]) => short.keep.includes(key));
			const parameters = {...tool.parameters, properties: Object.fromEntries(kept)};
			return {name: tool.name, description: short.description, parameters};
		});
}

/** A small model copies from examples, so no answer in one describes the work: the model would report it as its own. */
const examples = [
	{task: 'What is 6 times 7?', action: 'answer', text: '42'},
	{task: 'Make a script that prints the date.', action: 'create_file', file: 'today.sh', content: '#!/bin/sh\ndate\n'},
	{
		task: `Mark index.html as French.\n${showFile('index.html', '<html lang="en">\n<p>Bonjour</p>')}`,
		action: 'edit_file',
		file: 'index.html',
		old_text: 'lang="en"',
		new_text: 'lang="fr"',
	},
];

const ending = `\nResult: Saved.\n${actionText({action: 'answer', text: 'Done.'})}`;

export function lessonOf(tools: ToolSpec[]): string {
	const shown = examples.filter(({action}) => tools.some(tool => tool.name === action));
	return [
		'Every reply of yours is one JSON action. Its result comes in the next message. The actions:',
		...tools.map(describeTool),
		...shown.map(({task, ...action}) => `\nExample: ${task}\n${actionText(action)}${'file' in action ? ending : ''}`),
	].join('\n');
}
