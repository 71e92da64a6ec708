// Apart from the parser, so that the library's declarations do not need tree-sitter's.
import type {Word} from './words.ts';

/** How a command follows the one before it, from the closest tie to the loosest. `;` also stands for any bracket. */
export const joints = ['&&', '|', ';', '||'] as const;
export type Joint = (typeof joints)[number];

export type SimpleCommand = {
	/** Its assignments and words as they were written, without redirections. */
	source: string;
	assignments: string[];
	words: Word[];
	redirections: Array<{access: 'read' | 'write'; target: Word}>;
	joint: Joint;
};

/** With `unclear`, `commands` are only those that could be made out. */
export type Syntax = {commands: SimpleCommand[]; unclear?: string};
