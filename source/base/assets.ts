import {createRequire} from 'node:module';
import {fileURLToPath} from 'node:url';

/** Files that cannot be bundled, each with where it comes from. The build copies them to `dist/assets`. */
export const assets = {
	'importModule.cjs': '../extensions/modules/importModule.cts',
	'tree-sitter.cjs': 'web-tree-sitter',
	'tree-sitter.wasm': 'web-tree-sitter/web-tree-sitter.wasm',
	'bash.wasm': '@vscode/tree-sitter-wasm/wasm/tree-sitter-bash.wasm',
	'sqlite.cjs': 'node-sqlite3-wasm/dist/node-sqlite3-wasm.js',
	// The driver looks for this name beside itself.
	'node-sqlite3-wasm.wasm': 'node-sqlite3-wasm/dist/node-sqlite3-wasm.wasm',
};

/** Where an asset is: when running from source, from `dist/cli.cjs`, or from `dist/library`. */
export function assetPath(name: keyof typeof assets): string {
	const here = import.meta.url;
	if (here.endsWith('.ts')) return createRequire(here).resolve(assets[name]);
	return fileURLToPath(new URL(`${here.endsWith('.cjs') ? '.' : '..'}/assets/${name}`, here));
}
