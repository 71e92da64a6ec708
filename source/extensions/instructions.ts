import type {Finder} from './extension.ts';

export const findInstructions: Finder = async () => [];
