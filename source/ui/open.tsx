import {render} from 'ink';
import type {Assistant} from '../assistant/assistant.ts';
import {App} from './App.tsx';
import {layoutEngineReady} from './layoutEngine.ts';

export async function openChat(assistant: Assistant, firstPrompt: string): Promise<number> {
	await layoutEngineReady;
	process.once('SIGINT', () => process.exit(130));
	const app = render(<App assistant={assistant} firstPrompt={firstPrompt} />, {
		exitOnCtrlC: false,
		incrementalRendering: true,
		// Ink would otherwise stop drawing in a real terminal that has CI set.
		interactive: true,
	});
	await app.waitUntilExit();
	return 0;
}
