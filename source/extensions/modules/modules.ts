import {spawnSync} from 'node:child_process';
import {realpathSync} from 'node:fs';
import {createRequire, register} from 'node:module';
import {pathToFileURL} from 'node:url';
import {assetPath} from '../../base/assets.ts';
import {withDeadline} from '../../base/async.ts';
import {messageOf} from '../../base/errors.ts';
import {type AnyTool, isPackage, type ToolPackage} from '../../toolkit/styles.ts';
import {Problem} from '../toolFiles.ts';

const loadSeconds = 10;

let isLending = false;

/** Lets modules import `inkling` and `zod` where they are not installed. It starts a thread, so call it on demand. */
export function lendLibraries(): void {
	if (isLending) return;
	isLending = true;
	const hook = `export async function resolve(specifier, context, next) {
		try {
			return await next(specifier, context);
		} catch (error) {
			if (!/^(inkling|zod)(\\/|$)/.test(specifier)) throw error;
			return next(specifier, {...context, parentURL: ${JSON.stringify(import.meta.url)}});
		}
	}`;
	register(`data:text/javascript,${encodeURIComponent(hook)}`);
}

const isToolLike = (value: unknown): value is AnyTool | ToolPackage =>
	typeof value === 'object' &&
	value !== null &&
	(isPackage(value) || 'execute' in value || ('name' in value && 'description' in value));

/** A class is instantiated, unless the module has done that itself or extends it. */
function toolsAmong(exported: unknown[]): Set<AnyTool | ToolPackage> {
	const values = [...new Set(exported.flat())];
	const made = values.map(value => {
		if (typeof value !== 'function' || !isToolLike(value.prototype)) return value;
		const isUsed = values.some(other => (typeof other === 'function' ? other.prototype : other) instanceof value);
		return isUsed ? undefined : Reflect.construct(value, []);
	});
	const found = made.filter(isToolLike);
	const packaged = new Set<unknown>(found.flatMap(item => (isPackage(item) ? item.tools() : [])));
	return new Set(found.filter(item => !packaged.has(item)));
}

function lineOf(error: unknown, file: string): number | undefined {
	const after = (text: string | undefined, name: string) =>
		Number.parseInt(text?.split(`${name}:`)[1] ?? '', 10) || undefined;
	const line = after((error as Error | undefined)?.stack, pathToFileURL(file).href);
	if (line || !(error instanceof SyntaxError)) return line;
	// Node keeps the place of a module's syntax error out of the error, and only prints it.
	return after(spawnSync(process.execPath, ['--check', file], {encoding: 'utf8'}).stderr, file);
}

/** Runs a module and adds what it exports. One that exports no tool is a helper of the others. */
export async function loadModule(
	{file, label}: {file: string; label: string},
	add: (item: AnyTool | ToolPackage) => void,
	report: (error: unknown) => void,
	signal: AbortSignal,
): Promise<void> {
	const real = realpathSync(file);
	const fail = (error: unknown) => report(new Problem(label, lineOf(error, real), messageOf(error)));
	try {
		const importModule: (url: string) => Promise<object> = createRequire(import.meta.url)(
			assetPath('importModule.cjs'),
		);
		const exports = await withDeadline(loadSeconds, signal, () => importModule(pathToFileURL(real).href));
		for (const item of toolsAmong(Object.values(exports))) {
			try {
				add(item);
			} catch (error) {
				fail(error);
			}
		}
	} catch (error) {
		if (!signal.aborted) fail(error);
	}
}
