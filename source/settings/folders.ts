import {homedir} from 'node:os';
import path from 'node:path';

export type Environment = Record<string, string | undefined>;

export type Folders = {home: string; config: string; data: string; cache: string};

export function userFolders(env: Environment): Folders {
	const home = env.HOME || homedir();
	// The XDG specification says to ignore a relative path.
	const own = (base: string | undefined, fallback: string) =>
		path.join(base && path.isAbsolute(base) ? base : path.join(home, fallback), 'inkling');
	return {
		home,
		config: own(env.XDG_CONFIG_HOME, '.config'),
		data: own(env.XDG_DATA_HOME, '.local/share'),
		cache: own(env.XDG_CACHE_HOME, '.cache'),
	};
}
