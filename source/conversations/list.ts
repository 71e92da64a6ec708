import {closeSync, openSync, readdirSync, readSync, statSync} from 'node:fs';
import path from 'node:path';
import {UsageError, unlessMissing} from '../base/errors.ts';
import {isRecord, parseOrUndefined} from '../base/json.ts';
import {oneLine} from '../base/text.ts';

export type SavedConversation = {id: string; project: string; updated: Date; title: string};

function readStart(file: string): string {
	const handle = openSync(file, 'r');
	try {
		const buffer = Buffer.allocUnsafe(8192);
		return new TextDecoder().decode(buffer.subarray(0, readSync(handle, buffer)));
	} finally {
		closeSync(handle);
	}
}

/** The conversations under `folder`, or one project's, latest first. Each is opened only when the list gets to it. */
export function* savedConversations(folder: string, project?: string): Generator<SavedConversation> {
	const files = (unlessMissing(() => readdirSync(folder, {recursive: !project, encoding: 'utf8'})) ?? [])
		.filter(name => name.endsWith('.jsonl'))
		.flatMap(name => {
			const file = path.join(folder, name);
			const stats = statSync(file, {throwIfNoEntry: false});
			return stats?.isFile() ? {file, time: stats.mtimeMs} : [];
		})
		.sort((one, other) => other.time - one.time);
	for (const {file, time} of files) {
		const start = readStart(file);
		const header = parseOrUndefined(start.trimStart().split('\n', 1)[0] ?? '');
		if (!isRecord(header) || typeof header.project !== 'string' || (project && header.project !== project)) continue;
		// The first prompt may run past what was read, so its line is not parsed whole.
		const quoted = /"role":"user","text":"((?:[^"\\]|\\u.{4}|\\[^u]){0,200})/.exec(start)?.[1] ?? '';
		yield {
			id: path.basename(file, '.jsonl'),
			project: header.project,
			updated: new Date(time),
			title: oneLine(String(parseOrUndefined(`"${quoted}"`) ?? ''), 80),
		};
	}
}

/** The latest conversation whose id starts with `prefix`. */
export function findConversation(folder: string, project: string, prefix = ''): string {
	for (const {id} of savedConversations(folder, project)) if (id.startsWith(prefix.toLowerCase())) return id;
	throw new UsageError(
		prefix
			? `This project has no conversation "${prefix}"; run inkling -r to choose one.`
			: 'This project has no saved conversation to go on with; start one without -c or -r.',
	);
}
