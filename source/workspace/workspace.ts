import {type Location, locate} from './location.ts';
import {Sightings} from './sightings.ts';

/** The project as one conversation sees it. */
export class Workspace {
	readonly project: string;
	readonly home: string;
	readonly sightings = new Sightings();

	/** `project` must be a real path. */
	constructor(project: string, home: string) {
		this.project = project;
		this.home = home;
	}

	locate(file: string): Location {
		return locate(this.project, this.home, file);
	}
}
