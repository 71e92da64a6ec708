import type {Finder} from './extension.ts';
import {foldersCalled} from './origins.ts';

export const findSkills: Finder = async host => {
	const folders = foldersCalled('skills', ['.claude', '.agents'], host);
	return folders.length > 0 ? (await import('./markdown/skills.ts')).skillsIn(folders, host) : [];
};
