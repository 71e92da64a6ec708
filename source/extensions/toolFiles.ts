import {readdirSync, realpathSync, statSync} from 'node:fs';
import path from 'node:path';
import {messageOf, unlessMissing} from '../base/errors.ts';
import {isWithin} from '../base/paths.ts';
import {megabytes} from '../base/text.ts';
import {labelOf} from '../files/location.ts';

/** What is wrong in a tool folder, and where. */
export class Problem extends Error {
	constructor(label: string, line: number | undefined, cause: string) {
		super(`${label}${line ? `:${line}` : ''}: ${cause}`);
	}
}

export type Place = {root: string; isProject: boolean};

export type FoundFile = {file: string; label: string};

const entryLimit = 20_000;
const byteLimit = 2 ** 28;

/** Every file under a place's two folders, in a fixed order. */
export function filesAt({root, isProject}: Place, project: string, report: (error: unknown) => void): FoundFile[] {
	const found: FoundFile[] = [];
	let [entries, bytes] = [0, 0];
	const visit = (file: string, above: string[]) => {
		const label = labelOf(project, file);
		if (++entries > entryLimit || bytes > byteLimit) return;
		try {
			const real = above.length === 0 ? unlessMissing(() => realpathSync.native(file)) : realpathSync.native(file);
			if (!real || above.includes(real)) return;
			if (isProject && !isWithin(project, real)) throw new Error('it is a link that leads out of the project');
			const stats = statSync(real);
			if (stats.isFile()) {
				bytes += stats.size;
				found.push({file, label});
			}
			// The user's own files are not fingerprinted, so their installed packages need no listing.
			if (stats.isDirectory() && (isProject || path.basename(file) !== 'node_modules'))
				for (const name of readdirSync(real).sort()) visit(path.join(file, name), [...above, real]);
		} catch (error) {
			report(new Problem(label, undefined, messageOf(error)));
		}
	};
	for (const name of ['tools', 'resources']) visit(path.join(root, name), []);
	if (entries <= entryLimit && bytes <= byteLimit) return found;
	const cause = `its tools and resources are over the limit of ${entryLimit} files or ${megabytes(byteLimit)}`;
	report(new Problem(labelOf(project, root), undefined, cause));
	return [];
}
