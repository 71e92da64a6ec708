import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import {Events} from '../../source/base/events.ts';
import {newId} from '../../source/base/messages.ts';
import {sha256} from '../../source/base/text.ts';
import {Checkpoints} from '../../source/undo/checkpoints.ts';
import {scratch} from '../support/scratch.ts';

/** Every name under a folder, as bytes, with its kind, mode and content. */
export function treeOf(folder, prefix = '', tree = {}) {
	const at = name => Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(name, 'latin1')]);
	for (const name of fs.readdirSync(at(prefix), 'latin1').map(name => prefix + name)) {
		const stats = fs.lstatSync(at(name));
		const content = stats.isSymbolicLink()
			? fs.readlinkSync(at(name), 'latin1')
			: stats.isFile() && sha256(fs.readFileSync(at(name)));
		tree[name] = `${stats.mode.toString(8)} ${content}`;
		if (stats.isDirectory()) treeOf(folder, `${name}/`, tree);
	}
	return tree;
}

export const manyFiles = (folder, amount) =>
	Object.fromEntries(Array.from({length: amount}, (_, index) => [`${folder}/${index % 10}/${index}.js`, `${index}\n`]));

/** A scratch project. `open` is a new run of Inkling, and `turn` is one turn that runs each command. */
export function undoable(files = {}, options = {}) {
	const folder = scratch(files);
	const dataFolder = `${folder.home}/.local/share/inkling`;
	const warnings = [];
	const events = new Events();
	events.subscribe(event => warnings.push(event.text));
	const open = more => new Checkpoints({...folder, dataFolder, events, ...options, ...more});
	const checkpoints = open();
	const sh = command => execFileSync('sh', ['-ec', command], {cwd: folder.project, env: folder.env, encoding: 'utf8'});
	const during = async (scope, command, instance = checkpoints) => {
		const after = await instance.before(scope === 'project' ? scope : scope.map(folder.at));
		sh(command);
		return after();
	};
	const turn = async (command, instance = checkpoints) => {
		const id = newId();
		instance.beginTurn({id, label: 'the turn'});
		await during('project', command, instance);
		return {id, changed: await instance.endTurn()};
	};
	const stored = () =>
		fs
			.readdirSync(dataFolder, {recursive: true})
			.map(name => `${dataFolder}/${name}`)
			.map(file => ({file, stats: fs.statSync(file)}));
	return {...folder, checkpoints, open, warnings, sh, during, turn, stored, tree: () => treeOf(folder.project)};
}
