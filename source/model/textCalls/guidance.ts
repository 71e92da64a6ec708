import {type JsonSchema, type Message, parseArguments, type ToolSpec} from '../../base/messages.ts';
import {oneLine} from '../../base/text.ts';
import type {Model} from '../model.ts';
import {actionText, asPlainMessages, describeTool} from './toolPrompt.ts';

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
function simplified(tools: ToolSpec[]): ToolSpec[] {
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

function guidedToolPrompt(tools: ToolSpec[]): string {
	const shown = examples.filter(({action}) => tools.some(tool => tool.name === action));
	return [
		'Every reply of yours is one JSON action. Its result comes in the next message. The actions:',
		...tools.map(describeTool),
		...shown.map(({task, ...action}) => `\nExample: ${task}\n${actionText(action)}${'file' in action ? ending : ''}`),
	].join('\n');
}

const answer: ToolSpec = {
	name: 'answer',
	description: 'Say something to the user, and stop. It changes no file.',
	parameters: {type: 'object', properties: {text: {type: 'string'}}, required: ['text']},
};

const answerAction = (text: string) => actionText({action: answer.name, text});

const isPrompt = (message: Message) => message.role === 'user' && !message.automatic;

/** Made to act, a small model edits the file that it was only asked about. "Can you fix it?" is no such question. */
const isQuestion = (prompt: string) => /^(?:what|which|who|where|when|why|how)\b[^?\n]*\?$/i.test(prompt.trim());
const fileChangers = ['create_file', 'write_file', 'edit_file', 'delete_file'];

function adviceAfter(message: Message, task: string): string {
	if (isQuestion(task)) return '\nIf the text above tells you, answer now.';
	return message.role === 'tool' && message.changed
		? '\nIf that is all done, answer. If not, take the next action.'
		: '';
}

/** A small model forgets the task once it has read something else. Old reminders stay, so that requests only grow. */
function withReminders(messages: readonly Message[]): Message[] {
	let task = '';
	return messages.map((message, index) => {
		if (isPrompt(message)) task = message.text;
		if (message.role === 'assistant')
			return message.calls.length > 0 ? message : {...message, text: answerAction(message.text)};
		if (!task || isPrompt(message) || (messages[index + 1]?.role ?? 'assistant') !== 'assistant') return message;
		return {
			...message,
			text: `${message.text.trimEnd()}\n\nThe user asked: ${oneLine(task, 300)}${adviceAfter(message, task)}`,
		};
	});
}

/** The tools of the turn's last step, if the model had made the very same calls before. */
function repeatedTools(messages: readonly Message[]): string[] {
	const turn = messages.slice(messages.findLastIndex(isPrompt) + 1);
	const steps = turn.flatMap(message => (message.role === 'assistant' ? [message.calls] : []));
	const [latest, earlier] = steps
		.slice(-2)
		.map(calls => JSON.stringify(calls.map(call => [call.name, parseArguments(call)])));
	return latest === earlier ? (steps.at(-1) ?? []).map(call => call.name) : [];
}

const anyType = ['string', 'number', 'boolean', 'null', 'array', 'object'];

/** Only names and types are held, since a keyword that the server cannot compile would fail every request. */
function actionSchema({name, parameters: {properties = {}, required}}: ToolSpec): JsonSchema {
	const typed = Object.entries(properties).map(([key, {type = anyType}]) => [key, {type}]);
	return {
		type: 'object',
		properties: {action: {const: name}, ...Object.fromEntries(typed)},
		required: ['action', ...(Array.isArray(required) ? required : [])],
		additionalProperties: false,
	};
}

/** A tool named `answer`, or an argument named `action`, would clash with ours. */
export const isConstrainable = ({name, parameters}: ToolSpec) => name !== answer.name && !parameters.properties?.action;

const answerSoFar = /^\s*\{\s*"action"\s*:\s*"answer"\s*,\s*"text"\s*:\s*"((?:[^"\\]|\\u[\da-fA-F]{4}|\\["\\/bfnrt])*)/;

/** Some servers' grammars let a raw line break into a string. */
const unescaped = (text: string): string =>
	JSON.parse(`"${text.replace(/[^ -\uffff]/g, control => JSON.stringify(control).slice(1, -1))}"`);

/** The same model, with each reply held to one action. The text of an `answer` streams as plain text. */
export function guided(model: Model): Model {
	return {
		name: model.name,
		facts: signal => model.facts(signal),
		async stream({system, messages, tools: all, ...rest}, onDelta) {
			const tools = simplified(all);
			const onlyAsks = isQuestion(messages.findLast(isPrompt)?.text ?? '');
			const withheld = [...repeatedTools(messages), ...(onlyAsks ? fileChangers : [])];
			const request = {
				...rest,
				// The tool prompt goes first: it is the same in every project, so the server has it cached.
				system: `${guidedToolPrompt([...tools, answer])}\n\n${system}`,
				messages: asPlainMessages(withReminders(messages)),
				tools: [],
				schema: {anyOf: [...tools.filter(tool => !withheld.includes(tool.name)), answer].map(actionSchema)},
			};
			let [written, passedOn] = ['', 0];
			const reply = await model.stream(request, delta => {
				if (delta.type === 'reasoning') return onDelta(delta);
				written += delta.text;
				const escaped = answerSoFar.exec(written)?.[1]?.slice(passedOn);
				if (!escaped) return;
				passedOn += escaped.length;
				onDelta({type: 'text', text: unescaped(escaped)});
			});
			if (!answerSoFar.test(written)) onDelta({type: 'text', text: written});
			return reply;
		},
	};
}
