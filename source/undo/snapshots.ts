import {readFileSync, writeFileSync} from 'node:fs';
import path from 'node:path';
import type {Blob} from './blobs.ts';
import {gitReason, labelFor, type RawPath, rawPathOf} from './entry.ts';
import {listed} from './report.ts';
import {budgetReason, scanProject} from './scan.ts';
import type {Generation, Store} from './store.ts';
import {loadTree, type Node, nodesWhere, saveTree} from './tree.ts';

export {scanProject} from './scan.ts';
export {changesBetween, saveTree} from './tree.ts';

const pointerOf = ({blobs}: Generation) => path.join(blobs.folder, 'latest.json');

/** An earlier run's snapshot spares reading and storing the project again. It is only a cache. */
function latestTree(project: string, generation: Generation): Node | undefined {
	try {
		const saved: Blob = JSON.parse(readFileSync(pointerOf(generation), 'utf8'));
		return loadTree(saved, rawPathOf(project), generation.blobs);
	} catch {
		return undefined;
	}
}

/** Saves the whole project, ahead of a command. */
export async function takeSnapshot(store: Store, generation: Generation): Promise<{tree: Node; unwatched: RawPath[]}> {
	const {options} = store;
	const {blobs} = generation;
	const tree = await scanProject(options, blobs, generation.tree ?? latestTree(options.project, generation), 'fresh');
	const saved = saveTree(tree, blobs);
	blobs.sync();
	writeFileSync(pointerOf(generation), JSON.stringify(saved), {mode: 0o600});

	const left = nodesWhere(tree, node => node.entry.kind === 'uncovered');
	const pathsOf = (matches: (reason: string, isFolder: boolean) => boolean) =>
		left.flatMap(({entry, path}) => (entry.kind === 'uncovered' && matches(entry.reason, entry.isFolder) ? path : []));
	const overBudget = pathsOf(reason => reason === budgetReason).map(file => labelFor(options.project, file));
	if (overBudget.length > 0) {
		store.warnOnce(
			'budget',
			`This folder is too large to save whole, so undo does not cover what commands do to ${listed(overBudget)}. ` +
				'Changes by file tools are covered everywhere.',
		);
	}
	return {tree, unwatched: pathsOf((reason, isFolder) => isFolder && reason !== gitReason)};
}
