import {statSync} from 'node:fs';
import {fullText} from '../base/messages.ts';
import {isWithin} from '../base/paths.ts';
import type {PluginContext} from '../extensions/extension.ts';
import {isSmall, type ModelFacts} from '../model/model.ts';
import {isOffLimits} from '../permissions/judgeFile.ts';
import type {Plugin} from '../toolkit/plugin.ts';

const maxFiles = 3;
/** For the prompt and its files together. */
const maxBytes = 4000;

/** The project's files that a text names, as far as they fit in `room` bytes and can be read without asking. */
function namedFiles(text: string, room: number, {workspace, permissions: {rules, places}}: PluginContext): string[] {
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
export function smallModelHelp(
	context: PluginContext,
	modelFacts: (signal: AbortSignal) => Promise<ModelFacts>,
): Plugin {
	const {settings, events, executor} = context;
	return {
		async afterPrompt(prompt, signal) {
			const facts = await modelFacts(signal);
			if (!isSmall(facts) || settings.toolCalls === 'native') return undefined;
			const window = settings.contextWindow ?? facts.window;
			const room = Math.min(maxBytes, window ? window / 2 : maxBytes) - fullText(prompt).length;
			const files = room > 0 ? namedFiles(prompt.text, room, context) : [];
			if (files.length > 0) events.inform(`Inkling reads ${files.join(', ')} for this small model.`);
			const {showFile} = await import('../model/textCalls/guidance.ts');
			const shown: string[] = [];
			for (const file of files) {
				const {status, text} = await executor.runTool('read_file', {file}, signal);
				if (status === 'done') shown.push(showFile(file, text));
			}
			return shown.join('\n\n');
		},
	};
}
