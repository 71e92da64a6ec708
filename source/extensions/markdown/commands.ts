import path from 'node:path';
import type {Extension, Host} from '../extension.ts';
import type {Origin} from '../origins.ts';
import {markdownIn} from './files.ts';
import {commandName, Template} from './template.ts';

/** `git/push.md` is called `git:push`. */
const filesIn = (folder: Origin, host: Host) =>
	markdownIn(folder, host).map(file => ({
		name: commandName(path.relative(folder.path, file.path).slice(0, -3).replaceAll(path.sep, ':')),
		file,
	}));

export async function commandsIn(folders: Origin[], host: Host): Promise<Extension[]> {
	const templates = new Map<string, Template>();
	for (const {name, file} of folders.flatMap(folder => filesIn(folder, host))) {
		const template = await Template.read(file, host);
		if (template) templates.set(name, template);
	}
	const activate = () => {
		for (const [name, template] of templates) host.prompts.set(name, template.asCommand(name));
		for (const [name, template] of templates) {
			const short = name.slice(name.lastIndexOf(':') + 1);
			if (!host.prompts.has(short)) host.prompts.set(short, template.asCommand(short));
		}
	};
	return [{activate}, ...Array.from(templates.values(), template => template.powers)];
}
