import {type ModelChoice, saveModel, settingsFor, switchModel} from '../../assistant/chooseModel.ts';
import {listModels} from '../../model/discovery/choose.ts';
import {hasKey} from '../../model/endpoint.ts';
import {defaultLocalModel} from '../../model/local/defaultModel.ts';
import {messageOf} from '../../protocol/errors.ts';
import {providers} from '../../settings/providers.ts';
import {style} from '../style.ts';
import type {CommandContext} from './command.ts';

async function chooseId(ui: CommandContext, way: Omit<ModelChoice, 'model'>): Promise<ModelChoice | undefined> {
	const ids = await listModels(way.provider, settingsFor(ui.assistant, {...way, model: ''}), ui.signal);
	const id =
		ids.length > 0
			? (
					await ui.dialogs.pick(
						'Which model?',
						ids.map(label => ({label})),
					)
				)?.label
			: await ui.dialogs.askText("The model's name");
	return id ? {...way, model: way.provider ? `${way.provider}/${id}` : id} : undefined;
}

async function choose(ui: CommandContext): Promise<ModelChoice | undefined> {
	const {dialogs} = ui;
	const {settings} = ui.assistant;
	const state = (id: string) =>
		providers[id]?.local ? 'a server on this machine' : hasKey(id, settings) ? 'key found' : 'needs a key';
	const way = await dialogs.pick('Where should the model run?', [
		...(settings.baseUrl ? [{id: 'present', label: 'The present server', detail: settings.baseUrl}] : []),
		{
			id: 'local',
			label: 'On this computer',
			detail: `no key; downloads ${defaultLocalModel.downloadSize} for ${defaultLocalModel.name}`,
		},
		...Object.entries(providers).map(([id, {title}]) => ({id, label: title, detail: state(id)})),
		{id: 'address', label: 'Another server', detail: 'any OpenAI-compatible address'},
	]);
	if (!way || way.id === 'local') return way && {model: 'local'};
	if (way.id === 'present') return chooseId(ui, {baseUrl: settings.baseUrl});
	if (way.id === 'address') {
		const baseUrl = await dialogs.askText('Its base URL, such as http://localhost:8080/v1');
		const key = baseUrl ? await dialogs.askText('Its key, if it needs one', {secret: true}) : undefined;
		return key === undefined ? undefined : chooseId(ui, {baseUrl, key: key || undefined});
	}
	if (state(way.id) !== 'needs a key') return chooseId(ui, {provider: way.id});
	const key = await dialogs.askText(`Your ${way.label} key`, {secret: true});
	return key ? chooseId(ui, {provider: way.id, key}) : undefined;
}

/** The model works either way, so a failure here is no reason to choose again. */
function save({assistant}: CommandContext, choice: ModelChoice): string {
	try {
		return `Saved, for you alone, in ${saveModel(assistant, choice)}.`;
	} catch (error) {
		return `It holds until you quit, but could not be saved (${messageOf(error)}).`;
	}
}

/** Provider, key and model, asked again after each failure until they work or the user gives up. */
export async function setUpModel(ui: CommandContext, isFirstRun: boolean): Promise<void> {
	const {assistant, transcript, dialogs, signal} = ui;
	for (;;) {
		try {
			const choice = await choose(ui);
			if (!choice)
				return transcript.say(
					isFirstRun ? 'No model is set up yet; /model starts again.' : 'The model stays as it is.',
				);
			await switchModel(assistant, choice, signal);
			const keeps =
				isFirstRun ||
				(await dialogs.pick('Use it from now on?', [{label: 'Yes'}, {label: 'Only until I quit'}]))?.label === 'Yes';
			return transcript.say(`Using ${assistant.chat.model.name}.${keeps ? ` ${save(ui, choice)}` : ''}`);
		} catch (error) {
			signal.throwIfAborted();
			transcript.say(messageOf(error), style.bad);
		}
	}
}
