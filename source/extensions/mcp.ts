import type {Finder} from './extension.ts';

export const findMcpServers: Finder = async () => [];
