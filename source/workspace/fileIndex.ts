import fuzzysort from 'fuzzysort';
import {withSlashes} from '../protocol/paths.ts';
import {ripgrep} from './ripgrep.ts';

const fileLimit = 500_000;
const rankedLimit = 600;

function holdsInOrder(name: string, letters: string): boolean {
	let position = 0;
	for (let index = 0; index < letters.length && position >= 0; index++)
		position = name.indexOf(letters.charAt(index), position) + 1 || -1;
	return position >= 0;
}

/** A project's file names, for fuzzy completion. */
export class FileIndex {
	readonly #files: string[];
	readonly #lowered: string[];

	private constructor(files: string[]) {
		this.#files = files.sort((one, other) => one.length - other.length || (one < other ? -1 : 1));
		this.#lowered = files.map(file => file.toLowerCase());
	}

	static async of(project: string): Promise<FileIndex> {
		const files: string[] = [];
		await ripgrep(['--files', '--null'], {
			cwd: project,
			separator: '\0',
			onRecord: file => files.push(withSlashes(file)) < fileLimit,
		});
		return new FileIndex(files);
	}

	/** Ranking is too slow for every name, so the shortest that match, and match best, are picked out first. */
	find(query: string, limit: number): string[] {
		if (!query) return this.#files.slice(0, limit);
		const letters = query.toLowerCase();
		const [named, contained, scattered]: [string[], string[], string[]] = [[], [], []];
		for (let index = 0; index < this.#lowered.length && named.length < rankedLimit / 3; index++) {
			const name = this.#lowered[index] ?? '';
			const at = name.lastIndexOf(letters);
			const group = at === -1 ? scattered : name.includes('/', at + letters.length) ? contained : named;
			if (group.length < rankedLimit / 3 && (at !== -1 || holdsInOrder(name, letters)))
				group.push(this.#files[index] ?? '');
		}
		return fuzzysort
			.go(query, [...named, ...contained, ...scattered], {limit, threshold: 0})
			.map(result => result.target);
	}
}
