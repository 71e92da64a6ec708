import {readFileSync} from 'node:fs';
import {createRequire} from 'node:module';
import {setFlagsFromString} from 'node:v8';
import type {Language, Parser} from 'web-tree-sitter';
import {assetPath} from '../../protocol/assets.ts';

// Node's types leave this global out.
declare const WebAssembly: {Module: new (bytes: Uint8Array) => Parameters<typeof Language.loadSync>[0]};

async function load(): Promise<Parser> {
	// Not bundled: it declares a `require` of its own, which hides the one that the CLI's chunks import with.
	const treeSitter: typeof import('web-tree-sitter') = createRequire(import.meta.url)(assetPath('tree-sitter.cjs'));
	await treeSitter.Parser.init({locateFile: () => assetPath('tree-sitter.wasm')});
	const parser = new treeSitter.Parser();
	const grammar = readFileSync(assetPath('bash.wasm'));
	// Optimizing the grammar's huge lexer takes V8 300 ms and 50 MB, and the process cannot exit until it is done. So it
	// is compiled, by a first parse, with that turned off. The flags go back at once, since code caches depend on them.
	setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');
	try {
		parser.setLanguage(treeSitter.Language.loadSync(new WebAssembly.Module(grammar)));
		parser.parse('if a "$b"; then c; fi')?.delete();
	} finally {
		setFlagsFromString('--wasm-dynamic-tiering --wasm-tier-up');
	}
	return parser;
}

let loading: Promise<Parser> | undefined;

export function bashParser(): Promise<Parser> {
	loading ??= load();
	return loading;
}
