import {applyEdits, modify} from 'jsonc-parser';
import {readConfigText} from './configFile.ts';

/** The text of a settings file with some values changed, and its comments and layout kept. `undefined` removes one. */
export function withSettings(file: string, changes: Array<[path: string[], value: unknown]>): string {
	const formattingOptions = {insertSpaces: false};
	return [[['version'], 1] as [string[], unknown], ...changes].reduce(
		(text, [path, value]) => applyEdits(text, modify(text, path, value, {formattingOptions})),
		readConfigText(file)?.trim() ? (readConfigText(file) ?? '') : '{}\n',
	);
}
