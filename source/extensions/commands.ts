import type {Finder} from './extension.ts';
import {foldersCalled} from './origins.ts';

export const findCommands: Finder = async host => {
	const folders = foldersCalled('commands', ['.claude'], host);
	return folders.length > 0 ? (await import('./markdown/commands.ts')).commandsIn(folders, host) : [];
};
