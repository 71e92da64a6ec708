import {switchModel} from '../../assistant/chooseModel.ts';
import type {Command} from './command.ts';

export const model: Command = {
	name: 'model',
	description: 'Change the model; the conversation stays',
	async run(ui, id) {
		const {assistant, transcript, signal} = ui;
		if (!id) return (await import('./setUp.ts')).changeModel(ui);
		await switchModel(assistant, {model: id, baseUrl: assistant.settings.baseUrl}, signal);
		transcript.say(`Using ${assistant.chat.model.name}.`);
	},
};
