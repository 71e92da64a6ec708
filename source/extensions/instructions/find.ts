import {existsSync, readdirSync} from 'node:fs';
import path from 'node:path';
import {isWithin} from '../../base/paths.ts';
import {projectFolders} from '../../files/location.ts';
import type {Origin} from '../../settings/files.ts';
import type {Plugin} from '../../toolkit/plugin.ts';
import {type Finder, foldersCalled, type PluginContext} from '../extension.ts';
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

function atStart({settings, permissions: {places}}: PluginContext, folders: [string, ...string[]]): Origin[][] {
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

async function instructionsPlugin(context: PluginContext): Promise<Plugin> {
	const {project} = context.workspace;
	const folders = projectFolders(context.permissions.places);
	let instructions: Instructions | undefined;
	const load = async () => {
		const {Instructions} = await import('./instructions.ts');
		instructions ??= new Instructions(context);
		return instructions;
	};
	const ruleFolders = foldersCalled('rules', ['.claude'], context);
	const rules =
		ruleFolders.length > 0 ? await (await import('./instructions.ts')).ruleFilesIn(ruleFolders, context) : [];
	const standing = [...atStart(context, folders), ...rules.flatMap(({file, covers}) => (covers ? [] : [[file]]))];
	if (standing.length > 0) (await load()).addStanding(standing);
	return {
		report: {name: 'instructions', rows: () => instructions?.rows() ?? []},
		systemPrompt: room => instructions?.paragraph(room) ?? '',
		onEvent: event => instructions?.follow(event),
		async afterCall({acts}, {text}, {limit, isSubagent}) {
			// What a subagent is told does not reach this conversation.
			const files = isSubagent
				? []
				: acts.flatMap(act => ('location' in act ? act.location[act.kind === 'delete' ? 'entry' : 'real'] : []));
			const choices = files.flatMap(real => [
				...above(real, project, folders[0]),
				...rules.flatMap(({file, covers}) => (covers?.(real) ? [[file]] : [])),
			]);
			return choices.length > 0 ? (await load()).noteOn(choices, limit - text.length) : undefined;
		},
	};
}

export const findInstructions: Finder = async context => [{activate: () => instructionsPlugin(context)}];
