import {readFileSync} from 'node:fs';
import path from 'node:path';
import {messageOf, unlessMissing} from '../base/errors.ts';
import type {Events} from '../base/events.ts';
import {parseOrUndefined} from '../base/json.ts';
import {newId} from '../base/messages.ts';
import {sha256} from '../base/text.ts';
import {savePrivately} from '../files/save.ts';
import type {Settings} from '../settings/settings.ts';
import type {Approvals} from './approvals.ts';

/** Something of a project's own that would run code or widen permission. */
export type TrustRequest = {
	/** What would run, a line each, for the user to read. */
	summary: string[];
	/** Changes whenever what would run does. */
	fingerprint: string;
};

const version = 1;

/** Whether the user trusts these requests of this project. Asks, where someone is there, if they are new or changed. */
export async function isTrusted(
	requests: TrustRequest[],
	{project, folders, trust}: Settings,
	approvals: Approvals,
	events: Pick<Events, 'warn'>,
): Promise<boolean> {
	if (trust) return true;
	const file = path.join(folders.data, 'trust', `${sha256(project).slice(0, 32)}.json`);
	const digest = sha256(JSON.stringify(requests.map(each => each.fingerprint)));
	const saved = parseOrUndefined(unlessMissing(() => readFileSync(file, 'utf8')) ?? '') as
		| {digest?: string}
		| undefined;
	if (saved?.digest === digest) return true;
	if (!approvals.interactive) return false;
	const question = {
		callId: newId(),
		title: 'Trust this project',
		reason: saved
			? 'what it would run has changed since you trusted it'
			: 'it has its own set-up, which can run code as you',
		preview: {kind: 'output' as const, text: requests.flatMap(each => each.summary).join('\n')},
		rules: [],
	};
	const {choice} = await approvals.ask(async () => question);
	if (choice === 'no') return false;
	try {
		savePrivately(file, JSON.stringify({version, project, digest}));
	} catch (error) {
		events.warn(`The project is trusted for now, but that could not be saved (${messageOf(error)}).`);
	}
	return true;
}
