import type {Assistant} from '../assistant/assistant.ts';
import type {Flags} from './flags.ts';

/** Resolves to the exit code. */
type Subcommand = (assistant: Assistant, flags: Flags) => Promise<number>;

/** Each is loaded only when it is run. */
export const subcommands = new Map<string, Subcommand>([
	['undo', async (assistant, {force}) => (await import('./undo.ts')).runUndo('undo', assistant, {force})],
	['redo', async (assistant, {force}) => (await import('./undo.ts')).runUndo('redo', assistant, {force})],
	['doctor', async assistant => (await import('./doctor.ts')).runDoctor(assistant)],
	['acp', async (_assistant, flags) => (await import('./acp.ts')).runAcp(flags)],
	['serve', async (assistant, {port}) => (await import('./serve.ts')).runServe(assistant, port)],
]);
