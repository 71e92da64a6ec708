import fs from 'node:fs';
import path from 'node:path';
import type {BlobRef, Blobs} from './blobs.ts';
import {absent, type Change, type Entry, isFolder, isSame, type RawPath} from './entry.ts';

/** A view of the project. Nodes never change, and a later view shares those that are still true. */
export type TreeNode = {
	name: string;
	path: RawPath;
	entry: Entry;
	/** While the disk shows the same, so is the entry. A path that changed a moment ago has none. */
	stamp?: [ctime: number, mtime: number, size: number, inode: number];
	/** Of something uncovered: what it is known by if it is moved. */
	identity?: string;
	ignored?: boolean;
	children?: TreeNode[];
	/** The children as saved; filled in on first need. */
	listing?: BlobRef;
};

export const childPath = (folder: RawPath, name: string): RawPath =>
	folder.endsWith(path.sep) ? folder + name : folder + path.sep + name;

function saveNodes(nodes: TreeNode[], blobs: Blobs): BlobRef {
	for (const node of nodes) if (node.children) node.listing ??= saveNodes(node.children, blobs);
	return blobs.put(Buffer.from(JSON.stringify(nodes.map(node => ({...node, path: undefined, children: undefined})))));
}

/** Writes only the folders that differ from a view saved earlier. */
export const saveTree = (tree: TreeNode, blobs: Blobs): BlobRef => saveNodes([tree], blobs);

/** Throws unless every file's content is in the store too. */
export function loadTree(saved: BlobRef, project: RawPath, blobs: Blobs): TreeNode {
	const sizes = new Map<string, number>();
	const load = (listing: BlobRef, folder?: RawPath): TreeNode[] => {
		const bytes = blobs.read(listing);
		if (!bytes) throw new Error(`A snapshot is missing or damaged in ${blobs.folder}.`);
		blobs.remember(listing);
		const nodes: TreeNode[] = JSON.parse(bytes.toString());
		for (const node of nodes) {
			node.path = folder === undefined ? project : childPath(folder, node.name);
			if (node.listing) node.children = load(node.listing, node.path);
			if (node.entry.kind !== 'file') continue;
			const {file, offset, size} = node.entry.blob;
			if (!sizes.has(file)) sizes.set(file, fs.statSync(path.join(blobs.store, file)).size);
			if (offset + size > (sizes.get(file) ?? 0)) throw new Error(`${file} is cut short in ${blobs.store}.`);
			blobs.remember(node.entry.blob);
		}
		return nodes;
	};
	return load(saved)[0] as TreeNode;
}

export function nodesWhere(tree: TreeNode, matches: (node: TreeNode) => boolean, found: TreeNode[] = []): TreeNode[] {
	if (matches(tree)) found.push(tree);
	for (const child of tree.children ?? []) nodesWhere(child, matches, found);
	return found;
}

/** Points each hard-linked file at one name of its group, an unchanged one if there is any. */
function noteTwins(changes: Change[], side: 'before' | 'after', tree: TreeNode): void {
	const inodeOf = (entry: Entry) => (entry.kind === 'file' ? entry.inode : undefined);
	if (!changes.some(change => inodeOf(change[side]))) return;
	const changed = new Set(changes.map(change => change.path));
	const leaders = new Map<string | undefined, RawPath>();
	for (const {entry, path} of nodesWhere(tree, node => !!inodeOf(node.entry))) {
		if (!leaders.has(inodeOf(entry)) || !changed.has(path)) leaders.set(inodeOf(entry), path);
	}
	for (const change of changes) {
		const entry = change[side];
		const twin = leaders.get(inodeOf(entry));
		if (entry.kind === 'file' && twin && twin !== change.path) change[side] = {...entry, twin};
	}
}

export function changesBetween(oldTree: TreeNode, newTree: TreeNode): Change[] {
	const changes: Change[] = [];
	const compare = (path: RawPath, old: TreeNode | undefined, now: TreeNode | undefined, generated?: boolean) => {
		if (old === now) return;
		const [before, after] = [old?.entry ?? absent, now?.entry ?? absent];
		if (!isSame(before, after)) changes.push({path, before, after, generated});
		// What is in a folder that was not entered is unknown, not absent.
		if ([before, after].some(entry => entry.kind === 'uncovered' && isFolder(entry))) return;
		const inside = generated || old?.ignored || now?.ignored;
		const left = new Map(old?.children?.map(child => [child.name, child]));
		for (const child of now?.children ?? []) {
			compare(child.path, left.get(child.name), child, inside);
			left.delete(child.name);
		}
		for (const child of left.values()) compare(child.path, child, undefined, inside);
	};
	compare(oldTree.path, oldTree, newTree);
	noteTwins(changes, 'before', oldTree);
	noteTwins(changes, 'after', newTree);
	return changes;
}
