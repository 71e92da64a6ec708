import path from 'node:path';
import type {Metafile} from 'esbuild';
import fs from 'fs-extra';

export const bundledInto = (metafile: Metafile) => Object.keys(metafile.inputs);

/** The licence of every package that one of these files comes from. */
export function noticesFor(sources: string[]): string {
	const folders = new Set(
		sources.flatMap(file => /[^:]*node_modules\/(@[^/]+\/)?[^/]+/.exec(file.replaceAll(path.sep, '/'))?.[0] ?? []),
	);
	const notices = [...folders].sort().map(folder => {
		const {name, version, license} = fs.readJsonSync(path.join(folder, 'package.json'));
		const files = fs.readdirSync(folder).filter(file => /^(licen[cs]e|notice)/i.test(file));
		return [
			`${name} ${version} (${license})`,
			...files.map(file => fs.readFileSync(path.join(folder, file), 'utf8').trim()),
		].join('\n\n');
	});
	return `${['Inkling bundles the following software.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
