import type {Assistant} from '../assistant/assistant.ts';
import {diagnose} from '../assistant/doctor.ts';
import {printable} from '../protocol/text.ts';
import {print, printError} from './streams.ts';

/** Prints each check, and returns the exit code: 1 if any failed. */
export async function runDoctor(assistant: Assistant): Promise<number> {
	assistant.events.subscribe(event => {
		if (event.type === 'notice' && event.level === 'warning') printError(event.text);
	});
	let exitCode = 0;
	for await (const {name, ok, detail, remedy} of diagnose(assistant, new AbortController().signal)) {
		print(printable(`${ok ? '✓' : '✗'} ${name}: ${detail}\n${remedy ? `  → ${remedy}\n` : ''}`));
		if (!ok) exitCode = 1;
	}
	return exitCode;
}
