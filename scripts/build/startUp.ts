import path from 'node:path';
import type {Plugin} from 'esbuild';
import fs from 'fs-extra';

// A patch must save 3 ms on its path with a warm code cache, or be needed to build at all. The savings below are for
// Node 20 on two cores. None of these libraries has an option that does the same.

/** Work that bundled libraries do as they load and that Inkling has no use for: a file, its text, and the new text. */
const cuts: Array<[file: string, old: string, replacement: string]> = [
	// Needed: Ink's development aids use top-level `await`, which a cached script cannot.
	['ink/build/reconciler.js', "process.env['DEV'] === 'true'", 'false'],
	// 24 ms of the chat's start: Yoga would load Node's `fetch` to read a data URL.
	['yoga-layout/dist/binaries/yoga-wasm-base64-esm.js', 'typeof fetch', '"undefined"'],
	// 15 ms of the first request: asking loads Node's `fetch`, which the stand-in for `Headers` is there to avoid.
	['headers-polyfill/lib/index.mjs', 'typeof globalThis.Headers', '"undefined"'],
	// 6 ms of the first request: comparing by locale loads Unicode's tables, and header names are ASCII.
	['headers-polyfill/lib/index.mjs', 'a.localeCompare(b)', '(a < b ? -1 : 1)'],
	// 9 ms of every start: meow loads the code that tidies a package.json, which it is never asked to do.
	['meow/build/dependencies.js', 'normalizeExports = requireNormalize()', 'normalizeExports = () => {}'],
];

const standIns = {
	// Needed: Yoga's own entry uses top-level `await`.
	'yoga-layout': 'source/ui/layoutEngine.ts',
	// 35 ms of the chat's start: the real one compiles a pattern of every emoji as it loads.
	'string-width': 'scripts/build/standIns/stringWidth.ts',
};

async function withCuts(file: string): Promise<string> {
	let text = await fs.readFile(path.join('node_modules', file), 'utf8');
	for (const [, old, replacement] of cuts.filter(([name]) => name === file)) {
		if (!text.includes(old)) throw new Error(`${file} no longer holds "${old}"; update scripts/build/startUp.ts.`);
		text = text.replaceAll(old, replacement);
	}
	return text;
}

export const quickStartUp: Plugin = {
	name: 'quick-start-up',
	setup(bundler) {
		for (const [name, file] of Object.entries(standIns)) {
			const standIn = path.resolve(file);
			bundler.onResolve({filter: new RegExp(`^${name}$`)}, ({importer}) =>
				importer === standIn ? undefined : {path: standIn},
			);
		}
		for (const file of new Set(cuts.map(([name]) => name))) {
			const filter = new RegExp(`node_modules/${file}$`.replaceAll('/', '[\\\\/]'));
			bundler.onLoad({filter}, async () => ({contents: await withCuts(file)}));
		}
	},
};
