import path from 'node:path';
import {setTimeout as delay} from 'node:timers/promises';
import {localSpec} from '../model/connect.ts';
import type {ChatEvent} from '../protocol/events.ts';
import {isWithin} from '../protocol/paths.ts';
import type {Session} from './session.ts';
import {asRow, style} from './style.ts';

const typeAheadMs = 50;

/** What the command line asked for. */
export type Opening = {prompt: string; resumed?: ChatEvent[]; choosesConversation?: boolean};

export function banner(project: string, home: string): string {
	const place = isWithin(home, project) ? path.join('~', path.relative(home, project)) : project;
	return `${style.strong.cyan('Inkling')}  ${asRow(place)}\n${style.faint('/ commands · @ files · ! shell · esc stops')}\n`;
}

/** Learns the model's name and window early, or sets one up. Any other failure is left for the first turn to report. */
async function meetModel(session: Session): Promise<void> {
	const {assistant, redraw} = session.parts;
	// Loading one into this process is long work, which only a turn can interrupt.
	if (localSpec(assistant.settings) !== undefined) return;
	const failure: unknown = await assistant.chat.model.facts(new AbortController().signal).catch(error => error);
	const {NotConfigured} = await import('../model/endpoint.ts');
	if (failure instanceof NotConfigured)
		await session.run(async ui => (await import('./commands/setUp.ts')).setUpModel(ui, true));
	redraw();
}

export async function start(session: Session, {prompt, resumed, choosesConversation}: Opening): Promise<void> {
	const {assistant, transcript, redraw} = session.parts;
	// The first frame comes first, and then what was typed while it loaded.
	await delay(prompt || resumed ? 0 : typeAheadMs);
	await transcript.loadMarkdown();
	if (resumed) transcript.replay(resumed);
	if (choosesConversation) await session.enter('/resume');
	await assistant.ready();
	redraw();
	await meetModel(session);
	if (prompt) await session.enter(prompt);
}
