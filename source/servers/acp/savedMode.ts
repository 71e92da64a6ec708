import {readFileSync} from 'node:fs';
import path from 'node:path';
import type {Assistant} from '../../assistant/assistant.ts';
import {unlessMissing} from '../../protocol/errors.ts';
import {type Mode, modes} from '../../settings/schema.ts';
import {conversationsFolder} from '../../store/format.ts';
import {savePrivately} from '../../workspace/save.ts';

// Some clients restart Inkling between prompts, and go on believing in the mode that they set.

const fileOf = ({settings}: Assistant, sessionId: string) =>
	path.join(conversationsFolder(settings.folders.data, settings.project), `${encodeURIComponent(sessionId)}.v1.mode`);

export function saveMode(assistant: Assistant, sessionId: string, mode: Mode): void {
	savePrivately(fileOf(assistant, sessionId), mode);
}

export function savedMode(assistant: Assistant, sessionId: string): Mode | undefined {
	const saved = unlessMissing(() => readFileSync(fileOf(assistant, sessionId), 'utf8'))?.trim();
	return modes.find(mode => mode === saved);
}
