import type {Finder} from './extension.ts';

export const findToolFolders: Finder = async () => [];
