import {createFile, deleteFile, readFile, writeFile} from '../../tools/index.ts';
import type {Answer} from '../base/messages.ts';
import {guardFinders} from '../extensions/load.ts';
import {connect} from '../model/connect.ts';
import {readAnswer} from '../model/textCalls/reader.ts';
import {toolPrompt} from '../model/textCalls/toolPrompt.ts';
import {loadSettings} from '../settings/settings.ts';
import {basePrompt} from './agent.ts';
import {Assistant} from './assistant.ts';
import {Chat} from './chat.ts';

// What the hooks use when they are given no assistant.

const actions = [createFile, readFile, writeFile, deleteFile];

/** Its answers keep their actions, as written. */
export function standaloneChat(): Chat {
	const settings = loadSettings();
	const system = `${basePrompt({...settings, mode: 'auto'})}\n\n${toolPrompt(actions)}`;
	return new Chat({model: connect(settings), settings, requestContext: () => ({system, tools: []})});
}

export function readActions(answer: string): Answer {
	return readAnswer(answer, {taught: true, isTool: name => actions.some(action => action.name === name)});
}

/** The actions run without asking, unless the user's settings name a mode that allows no edits. */
export function standaloneAssistant(): Assistant {
	const settings = loadSettings();
	const chosen = settings.files.find(file => file.isInklings && !file.boundary)?.values.mode;
	return new Assistant({...settings, mode: chosen === 'plan' || chosen === 'ask' ? chosen : 'auto'}, guardFinders);
}
