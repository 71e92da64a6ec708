import {spawnSync} from 'node:child_process';
import {mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import path from 'node:path';
import type {Environment} from '../../settings/settings.ts';

/** Lets the user change `text` in their own editor. The terminal must have been handed over. */
export function editExternally(text: string, env: Environment): string {
	const editor = env.VISUAL || env.EDITOR || 'vi';
	const folder = mkdtempSync(path.join(tmpdir(), 'inkling-'));
	const file = path.join(folder, 'prompt.md');
	try {
		writeFileSync(file, text);
		// The variable is a command line, such as `code --wait`.
		const {status} = spawnSync('sh', ['-c', `${editor} "$0"`, file], {stdio: 'inherit', env});
		if (status !== 0)
			throw new Error(`The editor (${editor}) failed, so the prompt is unchanged; check VISUAL or EDITOR.`);
		return new TextDecoder().decode(readFileSync(file)).replaceAll('\r\n', '\n').trimEnd();
	} finally {
		rmSync(folder, {recursive: true, force: true});
	}
}
