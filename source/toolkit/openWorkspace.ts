import {Events} from '../protocol/events.ts';
import {type Environment, userFolders} from '../settings/folders.ts';
import {keyVariables} from '../settings/providers.ts';
import {Checkpoints} from '../workspace/checkpoints/checkpoints.ts';
import {realLocation} from '../workspace/location.ts';
import {OutputCopies} from '../workspace/outputCopies.ts';
import {Workspace} from '../workspace/workspace.ts';

export function openWorkspace(
	project = realLocation(process.cwd()),
	env: Environment = process.env,
	events = new Events(),
): Workspace {
	const {home, data, cache} = userFolders(env);
	return new Workspace({
		project,
		home,
		env: Object.fromEntries(Object.entries(env).filter(([name]) => !keyVariables.includes(name))),
		outputs: new OutputCopies(cache),
		checkpoints: new Checkpoints({project, home, dataFolder: data, events}),
	});
}
