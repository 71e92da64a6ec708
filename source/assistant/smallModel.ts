import {statSync} from 'node:fs';
import {fullText, newId, type Prompt} from '../base/messages.ts';
import {isWithin} from '../base/paths.ts';
import type {Host} from '../extensions/extension.ts';
import {showFile} from '../model/textCalls/guidance.ts';
import {isOffLimits} from '../permissions/judgeFile.ts';

const maxFiles = 3;
/** For the prompt and its files together. */
const maxBytes = 4000;

/** The project's files that a text names, as far as they fit in `room` bytes and can be read without asking. */
function namedFiles(text: string, room: number, {workspace, permissions: {rules, places}}: Host): string[] {
	const words = text.split(/[\s"'`(),:;!?]+/).map(word => word.replace(/\.$/, ''));
	const files: string[] = [];
	for (const word of new Set(words.filter(word => /[./]/.test(word)))) {
		try {
			const {real, label} = workspace.locate(word);
			// No mode sends a secret that the model has not asked for.
			if (!isWithin(workspace.project, real) || isOffLimits({mode: 'ask', rules, places}, real)) continue;
			const stats = statSync(real);
			if (!stats.isFile() || stats.size > room || files.includes(label)) continue;
			room -= stats.size;
			if (files.push(label) === maxFiles) break;
		} catch {
			// The word is not a file's name.
		}
	}
	return files;
}

/** A small model guesses at a file instead of reading it, so it is shown the ones that the user names. */
export async function attachNamedFiles(host: Host, prompt: Prompt, window: number | undefined, signal: AbortSignal) {
	const room = Math.min(maxBytes, window ? window / 2 : maxBytes) - fullText(prompt).length;
	const files = room > 0 ? namedFiles(prompt.text, room, host) : [];
	if (files.length > 0) host.events.inform(`Inkling reads ${files.join(', ')} for this small model.`);
	const shown: string[] = [];
	for (const file of files) {
		const call = {id: newId(), name: 'read_file', arguments: JSON.stringify({file})};
		const {status, text} = await host.executor.runOne(call, signal);
		if (status === 'done') shown.push(showFile(file, text));
	}
	return shown.join('\n\n');
}
