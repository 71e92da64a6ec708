import type {Finder} from './extension.ts';

export const findCommands: Finder = async () => [];
