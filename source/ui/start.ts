import path from 'node:path';
import type {ChatEvent} from '../protocol/events.ts';
import {isWithin} from '../protocol/paths.ts';
import type {Session} from './session.ts';
import {asRow, style} from './style.ts';

/** What the command line asked for. */
export type Opening = {prompt: string; resumed?: ChatEvent[]; choosesConversation?: boolean};

export function banner(project: string, home: string): string {
	const place = isWithin(home, project) ? path.join('~', path.relative(home, project)) : project;
	return `${style.strong.cyan('Inkling')}  ${asRow(place)}\n${style.faint('/ commands · @ files · ! shell · esc stops')}\n`;
}

export async function start(session: Session, {prompt, resumed, choosesConversation}: Opening): Promise<void> {
	const {assistant, transcript, redraw} = session.parts;
	// The first frame comes first.
	await new Promise(setImmediate);
	if (resumed) transcript.replay(resumed);
	if (choosesConversation) await session.enter('/resume');
	await assistant.ready();
	redraw();
	if (prompt) await session.enter(prompt);
}
