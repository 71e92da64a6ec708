import type {Checkpoints} from './checkpoints/checkpoints.ts';
import {type Location, locate} from './location.ts';
import type {OutputCopies} from './outputCopies.ts';
import {Secrets} from './secrets.ts';
import {Sightings} from './sightings.ts';

export type WorkspaceOptions = {
	/** A real path. */
	project: string;
	home: string;
	/** What commands start with. It holds no provider's key. */
	env: Record<string, string | undefined>;
	checkpoints: Checkpoints;
	outputs: OutputCopies;
	secrets?: Secrets;
};

/** The project as one conversation sees it. */
export class Workspace {
	readonly project: string;
	readonly home: string;
	readonly env: WorkspaceOptions['env'];
	readonly checkpoints: Checkpoints;
	readonly outputs: OutputCopies;
	readonly secrets: Secrets;
	readonly sightings = new Sightings();

	constructor({project, home, env, checkpoints, outputs, secrets = new Secrets({project, home})}: WorkspaceOptions) {
		this.project = project;
		this.home = home;
		this.env = env;
		this.checkpoints = checkpoints;
		this.outputs = outputs;
		this.secrets = secrets;
	}

	locate(file: string): Location {
		return locate(this.project, this.home, file);
	}
}
