import {setTimeout as delay, setImmediate as nextPoll} from 'node:timers/promises';
import type {ChatEvent} from '../base/events.ts';
import {localSpec} from '../model/connect.ts';
import type {Controller} from './controller.ts';

const typeAheadMs = 50;

/** What the command line asked for. */
export type Opening = {prompt: string; resumed?: ChatEvent[]; choosesConversation?: boolean};

/** Learns the model's name and window early, or sets one up. Any other failure is left for the first turn to report. */
async function meetModel(controller: Controller): Promise<void> {
	const {assistant, redraw} = controller.parts;
	// Loading one into this process is long work, which only a turn can interrupt.
	if (localSpec(assistant.settings) !== undefined) return;
	const failure: unknown = await assistant.chat.model.facts(new AbortController().signal).catch(error => error);
	const {NotConfigured} = await import('../model/endpoint.ts');
	if (failure instanceof NotConfigured) {
		controller.needsModel = true;
		await controller.run(async ui => {
			controller.needsModel = !(await (await import('./commands/setUp.ts')).setUpFirstModel(ui, failure));
		});
	}
	redraw();
}

/** Until Inkling has the keyboard, the terminal turns Enter into a line feed, which would only add a line. */
function takeTypedAhead({composer, parts}: Controller): string {
	const line = /^(.*\S.*)\n$/.exec(composer.draft.buffer.text)?.[1];
	if (line === undefined || composer.draft.fullText !== `${line}\n`) return '';
	parts.assistant.history.prompts.add(line);
	composer.set('');
	return line.trim();
}

export async function start(controller: Controller, {prompt, resumed, choosesConversation}: Opening): Promise<void> {
	const {assistant, transcript, redraw} = controller.parts;
	// The first frame comes first, and then what was typed while it loaded.
	await delay(prompt || resumed ? 0 : typeAheadMs);
	await nextPoll();
	const first = prompt || takeTypedAhead(controller);
	await transcript.loadMarkdown();
	if (resumed) transcript.replay(resumed);
	if (choosesConversation) await controller.enter('/resume');
	await assistant.ready();
	redraw();
	await meetModel(controller);
	if (first && controller.needsModel) controller.giveBack([first]);
	else if (first) await controller.enter(first);
}
