import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import {setTimeout as sleep} from 'node:timers/promises';
import {Events} from '../../source/base/events.ts';
import {newId} from '../../source/base/messages.ts';
import {sha256} from '../../source/base/text.ts';
import {findOutsideProject} from '../../source/exec/process.ts';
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

export const git = 'git -c user.name=Test -c user.email=test@example.com';

/** All that undo promises to put back in a repository, as git itself reports it. */
export const gitStateScript = `git symbolic-ref -q HEAD || git rev-parse HEAD
	git for-each-ref refs/heads refs/tags refs/stash; git stash list --format='%H %gs'; git ls-files --stage
	ls "$(git rev-parse --git-dir)" | grep -E 'MERGE_HEAD|PICK_HEAD|rebase-' || true`;

export const shellIn =
	({project, env}) =>
	command =>
		execFileSync('sh', ['-ec', command], {cwd: project, env, encoding: 'utf8', stdio: 'pipe'});

/** Longer than a tick of the file system's clock, so that what was just written does not look like a command's work. */
export const settle = () => sleep(50);

/** A scratch project. `open` is a new run of Inkling, and `turn` is one turn that runs each command. */
export function undoable(files = {}, options = {}) {
	const folder = scratch(files);
	const dataFolder = `${folder.home}/.local/share/inkling`;
	const warnings = [];
	const events = new Events();
	events.subscribe(event => warnings.push(event.text));
	const findGit = async () => findOutsideProject('git', folder.env.PATH, folder.project);
	const open = more => new Checkpoints({...folder, dataFolder, events, findGit, ...options, ...more});
	const checkpoints = open();
	const sh = shellIn(folder);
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
			.filter(name => name !== 'checkpoints/reserve')
			.map(name => `${dataFolder}/${name}`)
			.map(file => ({file, stats: fs.statSync(file)}));
	return {...folder, checkpoints, open, warnings, sh, during, turn, stored, tree: () => treeOf(folder.project)};
}
