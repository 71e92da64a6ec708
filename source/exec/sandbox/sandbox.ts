import {messageOf} from '../../base/errors.ts';
import type {Places} from '../../files/places.ts';
import type {Environment} from '../../settings/settings.ts';
import type {Program} from '../process.ts';
import type {Confined} from './backend.ts';
import type {SandboxPolicy} from './policy.ts';

/** Confines commands to the project. It costs nothing until it is first used. */
export class Sandbox {
	readonly #places: Places;
	readonly #searchPath: string | undefined;
	#proven?: Promise<SandboxPolicy>;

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

	#open(): Promise<SandboxPolicy> {
		this.#proven ??= import('./policy.ts').then(async ({SandboxPolicy}) => {
			const sandboxPolicy = new SandboxPolicy(this.#places, this.#searchPath);
			await sandboxPolicy.prove();
			return sandboxPolicy;
		});
		return this.#proven;
	}
}
