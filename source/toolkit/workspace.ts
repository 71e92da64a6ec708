import {Events} from '../base/events.ts';
import {Jobs} from '../exec/jobs.ts';
import {OutputCopies} from '../exec/output.ts';
import {type Location, locate, realLocation} from '../files/location.ts';
import {ReadState} from '../files/readState.ts';
import {Secrets} from '../files/secrets.ts';
import {keyVariables} from '../model/providers.ts';
import {type Environment, userFolders} from '../settings/settings.ts';
import {Checkpoints} from '../undo/checkpoints.ts';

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
	readonly readState = new ReadState();
	readonly jobs = new Jobs();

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

export function openWorkspace(
	project = realLocation(process.cwd()),
	env: Environment = process.env,
	events = new Events(),
): Workspace {
	const {home, data, cache} = userFolders(env);
	const findGit = async () => (await import('../exec/process.ts')).findOutsideProject('git', env.PATH, project);
	return new Workspace({
		project,
		home,
		env: Object.fromEntries(Object.entries(env).filter(([name]) => !keyVariables.includes(name))),
		outputs: new OutputCopies(cache),
		checkpoints: new Checkpoints({project, home, dataFolder: data, events, findGit}),
	});
}
