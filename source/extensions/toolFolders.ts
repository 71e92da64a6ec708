import {existsSync} from 'node:fs';
import path from 'node:path';
import type {Finder} from './extension.ts';

export const findToolFolders: Finder = async host => {
	const {folders, project} = host.settings;
	const places = [
		{root: folders.config, isProject: false},
		{root: path.join(project, '.inkling'), isProject: true},
	].filter(({root}) => ['tools', 'resources'].some(name => existsSync(path.join(root, name))));
	if (places.length === 0) return [];
	const {extensionAt} = await import('./declared/folder.ts');
	return Promise.all(places.map(place => extensionAt(place, host)));
};
