import type {Environment} from '../../settings/settings.ts';
import type {Program} from '../process.ts';

/** What a sandbox is to enforce. All paths are real, and need not exist. */
export type Policy = {
	project: string;
	home: string;
	/** The sandbox's own folder, which commands cannot reach, except for `temp` inside it. */
	folder: string;
	temp: string;
	readOnly: string[];
	hidden: string[];
	/** Hidden paths, or folders in them, that show something after all: themselves, or a stand-in. Read-only. */
	shown: Map<string, string>;
};

/** A program wrapped in a sandbox. Call `release` once it has ended. */
export type Confined = {program: Program; env: Environment; release(): void};

export type Backend = (program: Program, env: Environment, policy: Policy) => Confined;
