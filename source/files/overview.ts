import {opendirSync} from 'node:fs';
import path from 'node:path';

const maxCharacters = 600;
const maxEntries = 200;
const skippedName = /^(\.(?!github$|env\.example$).*|node_modules|dist|build|target|vendor|venv|__pycache__|coverage)$/;

function namesIn(folder: string): string[] {
	const names: string[] = [];
	try {
		const handle = opendirSync(folder);
		for (let entry = handle.readSync(); entry && names.length < maxEntries; entry = handle.readSync()) {
			if (!skippedName.test(entry.name) && !/\p{Cc}/u.test(entry.name))
				names.push(entry.name + (entry.isDirectory() ? '/' : ''));
		}
		handle.closeSync();
	} catch {
		// A folder that cannot be read is shown by its name alone.
	}
	return names.sort();
}

/** One name from each folder in turn, subfolders first, so that no folder takes all the room. */
function levelBelow(project: string, folders: string[]): string[] {
	const isFile = (name: string) => Number(!name.endsWith('/'));
	const ranked = folders.flatMap(folder =>
		namesIn(path.join(project, folder))
			.sort((a, b) => isFile(a) - isFile(b))
			.map((name, rank) => ({name: folder + name, rank})),
	);
	return ranked.sort((a, b) => a.rank - b.rank).map(({name}) => name);
}

/** The project's names, top level first and then as deep as a few lines allow. */
export function projectOverview(project: string): string {
	const shown: string[] = [];
	let room = maxCharacters;
	for (let folders = ['']; folders.length > 0 && room >= 0; ) {
		const fitting = levelBelow(project, folders).filter(name => {
			room -= name.length + 2;
			return room >= 0;
		});
		shown.push(...fitting);
		folders = fitting.filter(name => name.endsWith('/'));
	}
	const leaves = shown.sort().filter((name, index) => !(name.endsWith('/') && shown[index + 1]?.startsWith(name)));
	return leaves.join(', ') + (room < 0 ? ', and more' : '');
}
