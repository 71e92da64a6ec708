import type {Finder} from './extension.ts';

export const findEventHooks: Finder = async () => [];
