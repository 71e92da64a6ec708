import {createAssistant} from '../../source/assistant/assistant.ts';
import {newId} from '../../source/base/messages.ts';
import {scratch} from './scratch.ts';

/** A real assistant in this process, in a scratch folder. `use` runs one call through its executor. */
export function assistantIn(folder, overrides = {}) {
	const assistant = createAssistant({project: folder.project, env: folder.env, ...overrides});
	const events = [];
	assistant.events.subscribe(event => events.push(event));
	const use = async (name, args) => {
		const [result] = await assistant.executor.run({
			text: '',
			calls: [{id: newId(), name, arguments: JSON.stringify(args)}],
		});
		return result;
	};
	return {...folder, assistant, events, use};
}

export const projectWith = (files, overrides) => assistantIn(scratch(files), overrides);
