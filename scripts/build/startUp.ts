import path from 'node:path';
import type {Plugin} from 'esbuild';
import fs from 'fs-extra';

/** Work that bundled libraries do as they load and that Inkling has no use for: a file, its text, and the new text. */
const cuts: Array<[file: string, old: string, replacement: string]> = [
	// Ink's development aids use top-level `await`, which a cached script cannot.
	['ink/build/reconciler.js', "process.env['DEV'] === 'true'", 'false'],
	// It would load Node's `fetch` to read a data URL.
	['yoga-layout/dist/binaries/yoga-wasm-base64-esm.js', 'typeof fetch', '"undefined"'],
	// Every body is a string, and asking loads `fetch` and web streams.
	['openai/client.mjs', 'body instanceof FormData', 'false'],
	['openai/client.mjs', 'globalThis.ReadableStream', 'undefined'],
	['openai/client.mjs', 'globalThis.Blob', 'undefined'],
	['headers-polyfill/lib/index.mjs', 'typeof globalThis.Headers', '"undefined"'],
	// Header names are ASCII, and the first comparison by locale takes 10 ms.
	['headers-polyfill/lib/index.mjs', 'a.localeCompare(b)', '(a < b ? -1 : 1)'],
	// These read and tidy a package.json, which meow is not asked to do.
	['meow/build/dependencies.js', 'libExports = requireLib$1()', 'libExports = {}'],
	['meow/build/dependencies.js', 'normalizeExports = requireNormalize()', 'normalizeExports = () => {}'],
];

const standIns = {
	'yoga-layout': 'source/ui/layoutEngine.ts',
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

/** The protocol SDKs use all of zod. Sharing its files with them would put all of it in what every run loads. */
export const zodApartForLibraries: Plugin = {
	name: 'zod-apart-for-libraries',
	setup(bundler) {
		const namespace = 'whole-zod';
		bundler.onResolve({filter: /^zod(\/|$)/}, async ({importer, path: name, kind, resolveDir}) =>
			importer.includes('node_modules')
				? {
						path: path.relative('.', (await bundler.resolve(name, {kind, resolveDir})).path),
						namespace,
						sideEffects: false,
					}
				: undefined,
		);
		bundler.onResolve({filter: /^\./, namespace}, ({importer, path: file}) => ({
			path: path.join(path.dirname(importer), file),
			namespace,
			sideEffects: false,
		}));
		bundler.onLoad({filter: /./, namespace}, async ({path: file}) => ({contents: await fs.readFile(file)}));
	},
};
