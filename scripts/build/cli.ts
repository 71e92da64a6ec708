import {createHash} from 'node:crypto';
import path from 'node:path';
import {build, type Metafile, type OutputFile, type Plugin, transform} from 'esbuild';
import fs from 'fs-extra';
import {assetNames, assetsFromLauncher} from './assets.ts';
import {quickStartUp} from './startUp.ts';

const common = {bundle: true, platform: 'node', target: 'node20.20', logLevel: 'warning'} as const;

const entry = path.resolve('source/cli/main.ts');

/**
 * esbuild makes a chunk for each set of importers, which cut what every run needs into over thirty. When each part
 * that loads later imports all of that, it stays one chunk, which saves 6 ms.
 */
const oneStartingChunk: Plugin = {
	name: 'one-starting-chunk',
	setup(bundler) {
		bundler.onResolve({filter: /\.tsx?$/}, ({kind, path: file, resolveDir}) =>
			kind === 'dynamic-import'
				? {path: path.relative('.', path.join(resolveDir, file)), namespace: 'later'}
				: undefined,
		);
		bundler.onLoad({filter: /./, namespace: 'later'}, ({path: file}) => ({
			contents: `import ${JSON.stringify(entry)}; export * from ${JSON.stringify(path.resolve(file))};`,
			resolveDir: '.',
		}));
	},
};

/** Splitting needs ES modules and the code cache needs scripts, so chunks are split first and converted after. */
async function toScript(module: string): Promise<string> {
	const {code} = await transform(module, {
		format: 'cjs',
		target: common.target,
		minify: true,
		legalComments: 'none',
		supported: {'dynamic-import': false},
		define: {'import.meta': '__importMeta'},
	});
	return `(function(module,require,__importMeta){"use strict";${code}\n})`;
}

/** All chunks go in one file, which the launcher holds open. Its name keeps a launcher from reading another build's. */
async function writePack(dist: string, modules: OutputFile[]) {
	const scripts: Buffer[] = [];
	const chunks: Record<string, [offset: number, length: number]> = {};
	let offset = 0;
	for (const {path: file, text} of modules) {
		// esbuild's stand-in for `require` in ES modules finds the real one once the chunk is a script.
		const script = Buffer.from(await toScript(text));
		scripts.push(script);
		chunks[`./${path.basename(file)}`] = [offset, script.length];
		offset += script.length;
	}
	const bytes = Buffer.concat(scripts);
	const buildId = createHash('sha256').update(bytes).digest('hex').slice(0, 16);
	const file = `chunks-${buildId}.pack`;
	await fs.outputFile(path.join(dist, file), bytes);
	return {buildId, pack: {file, chunks}};
}

export async function buildCli(dist: string, external: string[]): Promise<Metafile> {
	const {outputFiles, metafile} = await build({
		...common,
		entryPoints: [entry],
		outdir: dist,
		format: 'esm',
		splitting: true,
		mainFields: ['module', 'main'],
		minifySyntax: true,
		write: false,
		metafile: true,
		external,
		define: {'process.env.NODE_ENV': '"production"'},
		inject: ['scripts/build/standIns/globals.ts'],
		plugins: [quickStartUp, assetsFromLauncher, oneStartingChunk],
	});
	const {buildId, pack} = await writePack(dist, outputFiles);
	await build({
		...common,
		entryPoints: {cli: 'source/cli/launch.cts'},
		outdir: dist,
		outExtension: {'.js': '.cjs'},
		banner: {js: '#!/usr/bin/env node'},
		define: {BUILD_ID: JSON.stringify(buildId), PACK: JSON.stringify(pack), ASSET_NAMES: JSON.stringify(assetNames)},
	});
	// npm does this only once, and a linked install must outlive a rebuild.
	await fs.chmod(path.join(dist, 'cli.cjs'), 0o755);
	return metafile;
}
