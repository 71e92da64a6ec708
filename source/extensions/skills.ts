import type {Finder} from './extension.ts';

export const findSkills: Finder = async () => [];
