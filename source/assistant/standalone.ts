import {createFile, deleteFile, readFile, writeFile} from '../../tools/index.ts';
import {describeResults} from '../base/describe.ts';
import {messageOf} from '../base/errors.ts';
import {connect} from '../model/connect.ts';
import {readAnswer} from '../model/textCalls/reader.ts';
import {toolPrompt} from '../model/textCalls/toolPrompt.ts';
import {loadSettings} from '../settings/settings.ts';
import {type Assistant, createAssistant} from './assistant.ts';
import {Chat} from './chat.ts';
import {systemPrompt} from './systemPrompt.ts';

const actions = [createFile, readFile, writeFile, deleteFile];

/** A chat for the hooks when they are given no assistant. Its answers keep their actions, as written. */
export function standaloneChat(): Chat {
	const settings = loadSettings();
	const system = `${systemPrompt({project: settings.project, mode: 'auto'})}\n\n${toolPrompt(actions)}`;
	return new Chat({model: connect(settings), briefing: () => ({system, tools: []})});
}

/** Runs the file actions in answers, one answer after another. Whatever would ask is refused. */
export function standaloneRunner(): (answer: string) => Promise<string | undefined> {
	let executor: Assistant['executor'] | undefined;
	let earlier: Promise<unknown> = Promise.resolve();

	async function run(answer: string): Promise<string | undefined> {
		const {text, calls} = readAnswer(answer, {
			taught: true,
			isTool: name => actions.some(action => action.name === name),
		});
		if (calls.length === 0) return undefined;
		executor ??= createAssistant({mode: 'auto'}).executor;
		return describeResults(await executor.run({text, calls}));
	}

	return answer => {
		const description = earlier.then(() => run(answer)).catch(error => `Error: ${messageOf(error)}`);
		earlier = description;
		return description;
	};
}
