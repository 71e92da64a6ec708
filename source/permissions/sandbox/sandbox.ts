import type {Places} from '../concerns.ts';

/** Confines commands to the project. */
export class Sandbox {
	readonly places: Places;

	constructor(places: Places) {
		this.places = places;
	}

	/** Why there is no sandbox here, or `undefined` once it has proved that it works. Tested once, on first use. */
	async problem(): Promise<string | undefined> {
		return 'this system has none';
	}
}
