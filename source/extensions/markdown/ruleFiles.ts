import path from 'node:path';
import picomatch from 'picomatch';
import {withSlashes} from '../../protocol/paths.ts';
import type {Host} from '../extension.ts';
import {type Origin, warnOf} from '../origins.ts';
import {markdownIn, readText} from './files.ts';
import {splitFrontMatter} from './frontMatter.ts';

/** Instructions on one topic. With `paths` in their front matter, they are only for the files that `covers` accepts. */
export type RuleFile = {file: Origin; covers?(file: string): boolean};

async function ruleFile(file: Origin, base: string, host: Host): Promise<RuleFile> {
	const {fields} = await splitFrontMatter(readText(file, host), ['paths']);
	const listed = [fields.get('paths') ?? []]
		.flat()
		.join(',')
		.replace(/^\[(.*)\]$/s, '$1');
	const globs = (listed.match(/(?:\{[^{}]*\}|[^,"'])+/g) ?? []).map(glob => glob.trim()).filter(Boolean);
	if (globs.length === 0) return {file};
	const matches = picomatch(globs, {dot: true});
	return {file, covers: target => matches(withSlashes(path.relative(base, target)))};
}

export async function ruleFilesIn(folders: Origin[], host: Host): Promise<RuleFile[]> {
	const found = folders.flatMap(folder => {
		const base = folder.boundary ? path.resolve(folder.path, '../..') : host.workspace.project;
		return markdownIn(folder, host).map(file =>
			ruleFile(file, base, host).catch(error => warnOf(file, error, host) ?? []),
		);
	});
	return (await Promise.all(found)).flat();
}
