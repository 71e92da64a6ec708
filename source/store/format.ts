import path from 'node:path';
import {UsageError} from '../protocol/errors.ts';
import type {ChatEvent} from '../protocol/events.ts';
import {isRecord, parseOrUndefined} from '../protocol/json.ts';
import {isSavedEvent} from './savedEvent.ts';

export const formatVersion = 1;

/** A conversation file's first line. Each later line is one event. */
export type Header = {version: number; project: string; started: string; overview: string};

export const savedEvents = new Set<ChatEvent['type']>([
	'turn_start',
	'user',
	'answer',
	'tool_result',
	'usage',
	'compacted',
	'rewound',
	'receipt',
	'turn_end',
]);

export const conversationsRoot = (dataFolder: string) => path.join(dataFolder, 'conversations');

/** Readable, and told apart by a short hash. Headers settle any clash, so it need not wait for `node:crypto`. */
export function conversationsFolder(dataFolder: string, project: string): string {
	let hash = 0;
	for (let index = 0; index < project.length; index++) hash = (Math.imul(hash, 31) + project.charCodeAt(index)) >>> 0;
	return path.join(
		conversationsRoot(dataFolder),
		`${path.basename(project).replace(/\W/g, '-').slice(0, 40)}-${hash.toString(36)}`,
	);
}

/** A line that a crash tore, or that has lost its shape, is counted and passed over. */
export function parseConversation(text: string, file: string): {header?: Header; events: ChatEvent[]; damaged: number} {
	const [first, ...rest] = text
		.split('\n')
		.filter(line => line.trim())
		.map(parseOrUndefined);
	if (!isRecord(first) || typeof first.version !== 'number') return {events: [], damaged: 0};
	if (first.version > formatVersion) throw new UsageError(`${file} was saved by a newer Inkling; update to open it.`);
	const events = rest.filter(isSavedEvent);
	return {header: first as Header, events, damaged: rest.length - events.length};
}
