import {opendirSync} from 'node:fs';
import path from 'node:path';

const characterLimit = 600;
const entryLimit = 200;
const dull = /^(\.(?!github$|env\.example$).*|node_modules|dist|build|target|vendor|venv|__pycache__|coverage)$/;

function namesIn(folder: string): string[] {
	const names: string[] = [];
	try {
		const handle = opendirSync(folder);
		for (let entry = handle.readSync(); entry && names.length < entryLimit; entry = handle.readSync()) {
			if (!dull.test(entry.name) && !/\p{Cc}/u.test(entry.name))
				names.push(entry.name + (entry.isDirectory() ? '/' : ''));
		}
		handle.closeSync();
	} catch {
		// A folder that cannot be read is shown by its name alone.
	}
	return names.sort();
}

/** The project's names, top level first and then as deep as a few lines allow. */
export function overviewOf(project: string): string {
	const shown: string[] = [];
	const waiting = namesIn(project);
	let room = characterLimit;
	for (const name of waiting) {
		room -= name.length + 2;
		if (room < 0) break;
		shown.push(name);
		if (name.endsWith('/') && waiting.length < entryLimit)
			waiting.push(...namesIn(path.join(project, name)).map(child => name + child));
	}
	const leaves = shown.sort().filter((name, index) => !(name.endsWith('/') && shown[index + 1]?.startsWith(name)));
	return leaves.join(', ') + (room < 0 ? ', and more' : '');
}
