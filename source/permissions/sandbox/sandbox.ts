import {messageOf} from '../../protocol/errors.ts';
import type {Environment} from '../../settings/folders.ts';
import type {Program} from '../../workspace/process.ts';
import type {Places} from '../concerns.ts';
import type {Confined} from './confinement.ts';
import type {Enclosure} from './enclosure.ts';

/** Confines commands to the project. It costs nothing until it is first used. */
export class Sandbox {
	readonly #places: Places;
	readonly #searchPath: string | undefined;
	#proven?: Promise<Enclosure>;

	constructor(places: Places, searchPath: string | undefined) {
		this.#places = places;
		this.#searchPath = searchPath;
	}

	/** Why there is no sandbox here, or `undefined` once it has proved that it works. Tested once, on first use. */
	problem(): Promise<string | undefined> {
		return this.#open().then(() => undefined, messageOf);
	}

	/** Throws rather than let a program run unconfined. */
	async confine(program: Program, env: Environment): Promise<Confined> {
		try {
			return (await this.#open()).confine(program, env);
		} catch (error) {
			throw new Error(`Not run, because the sandbox cannot be used: ${messageOf(error)}.`);
		}
	}

	#open(): Promise<Enclosure> {
		this.#proven ??= import('./enclosure.ts').then(async ({Enclosure}) => {
			const enclosure = new Enclosure(this.#places, this.#searchPath);
			await enclosure.prove();
			return enclosure;
		});
		return this.#proven;
	}
}
