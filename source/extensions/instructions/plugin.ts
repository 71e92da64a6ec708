import {existsSync, readdirSync} from 'node:fs';
import path from 'node:path';
import {isRecord} from '../../base/json.ts';
import {isWithin} from '../../base/paths.ts';
import {projectFolders} from '../../files/location.ts';
import {type Finder, foldersCalled, type Host, type Origin} from '../extension.ts';
import type {Instructions} from './instructions.ts';

/** Of each list, the first file that says anything is used. */
const alternatives = [['AGENTS.override.md', 'AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md'], ['CLAUDE.local.md']];

function choicesIn(folder: string, boundary: string, entries: string[] = []): Origin[][] {
	const spelled = (name: string) =>
		entries.includes(name) ? name : (entries.find(entry => entry.toLowerCase() === name.toLowerCase()) ?? name);
	return alternatives.map(names => names.map(name => ({path: path.join(folder, spelled(name)), boundary})));
}

const existing = (choices: Origin[][]) =>
	choices.map(files => files.filter(file => existsSync(file.path))).filter(files => files.length > 0);

function atStart({settings, permissions: {places}}: Host, folders: [string, ...string[]]): Origin[][] {
	const user = [
		path.join(settings.folders.config, 'AGENTS.md'),
		path.join(places.home, '.codex', 'AGENTS.md'),
		path.join(places.home, '.claude', 'CLAUDE.md'),
	];
	return existing([
		user.map(file => ({path: file})),
		...folders.flatMap(folder => choicesIn(folder, folders[0], readdirSync(folder))),
	]);
}

/** Those of the project's subfolders that hold `file`, outermost first. Installed packages have no say. */
function above(file: string, project: string, boundary: string): Origin[][] {
	const parts = isWithin(project, file) ? path.relative(project, file).split(path.sep).slice(0, -1) : [];
	if (parts.includes('node_modules')) return [];
	return existing(parts.flatMap((_, index) => choicesIn(path.join(project, ...parts.slice(0, index + 1)), boundary)));
}

export const findInstructions: Finder = async host => {
	const {events, workspace, participants, permissions} = host;
	const folders = projectFolders(permissions.places);
	let loading: Promise<Instructions> | undefined;
	const load = () => {
		loading ??= import('./instructions.ts').then(({Instructions}) => new Instructions(host));
		return loading;
	};
	const activate = async () => {
		const ruleFolders = foldersCalled('rules', ['.claude'], host);
		const rules =
			ruleFolders.length > 0 ? await (await import('./instructions.ts')).ruleFilesIn(ruleFolders, host) : [];
		// A subagent's calls are not announced here, and what it is told does not reach this conversation.
		const running = new Set<string>();
		events.subscribe(event => {
			if (event.type === 'tool_call') running.add(event.call.id);
			if (event.type === 'tool_result') running.delete(event.message.callId);
		});
		participants.push({
			async afterCall({id, name, args}, {text}) {
				if (!running.has(id) || !/^(read|edit|write|create)_file$/.test(name) || !isRecord(args)) return undefined;
				const {real} = workspace.locate(String(args.file));
				const choices = [
					...above(real, workspace.project, folders[0]),
					...rules.flatMap(({file, covers}) => (covers?.(real) ? [[file]] : [])),
				];
				return choices.length > 0 ? (await load()).noteOn(choices, host.executor.limit() - text.length) : undefined;
			},
		});
		const choices = [...atStart(host, folders), ...rules.flatMap(({file, covers}) => (covers ? [] : [[file]]))];
		if (choices.length > 0) (await load()).addStanding(choices);
	};
	return [{activate}];
};
