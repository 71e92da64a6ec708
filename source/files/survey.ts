import {type Dirent, readdirSync, statSync} from 'node:fs';
import path from 'node:path';

type Listing = {stamp: number; found: string[]; folders: string[]};

/** Other people's code, or history: large, and not where a project keeps its own secrets or settings. */
const passedOver = ['node_modules', 'site-packages', '.git'];

/** A folder that changed this recently could change again without its time showing it. */
const settledMs = 2000;

/** Finds entries by name, shallowest first. Asking again lists only the folders that changed. */
export class Survey {
	readonly #root: string;
	readonly #wants: (entry: Dirent) => boolean;
	readonly #listings = new Map<string, Listing>();

	constructor(root: string, wants: (entry: Dirent) => boolean) {
		this.#root = root;
		this.#wants = wants;
	}

	find(folderLimit: number): string[] {
		const folders = [this.#root];
		const found: string[][] = [];
		for (const folder of folders) {
			const listing = this.#list(folder);
			if (!listing) continue;
			found.push(listing.found);
			folders.push(...listing.folders.slice(0, folderLimit - folders.length));
		}
		return found.flat();
	}

	/** Looks in just these folders, which may lie outside the root. */
	findIn(folders: string[]): string[] {
		return folders.flatMap(folder => this.#list(folder)?.found ?? []);
	}

	#list(folder: string): Listing | undefined {
		try {
			const stamp = statSync(folder).ctimeMs;
			const known = this.#listings.get(folder);
			if (known?.stamp === stamp) return known;
			const listing: Listing = {stamp, found: [], folders: []};
			for (const entry of readdirSync(folder, {withFileTypes: true})) {
				if (this.#wants(entry)) listing.found.push(path.join(folder, entry.name));
				else if (entry.isDirectory() && !passedOver.includes(entry.name))
					listing.folders.push(path.join(folder, entry.name));
			}
			if (Date.now() - stamp > settledMs) this.#listings.set(folder, listing);
			return listing;
		} catch {
			// It has gone, or is not ours to read.
			return undefined;
		}
	}
}
