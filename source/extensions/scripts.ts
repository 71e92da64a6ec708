import {readdirSync, statSync} from 'node:fs';
import path from 'node:path';
import type {Claim} from '../permissions/trust.ts';
import {isWithin} from '../protocol/paths.ts';
import {labelOf} from '../workspace/location.ts';
import {fingerprintOf} from './declared/files.ts';
import type {Host} from './extension.ts';

const scriptName = /\.(sh|bash|zsh|py|[cm]?[jt]s|rb|pl|php|lua|go|jq|awk)$/i;
const sizeLimit = 2 ** 26;

/** Logs and other data must not count, or the question would come back at every start. */
function isScript(file: string, isRun: boolean): boolean {
	try {
		const stats = statSync(file);
		return stats.isFile() && stats.size <= sizeLimit && (isRun || scriptName.test(file) || (stats.mode & 0o100) > 0);
	} catch {
		return false;
	}
}

function namedBy(command: string, project: string, variables: Record<string, string>): string[] {
	const words = command.match(/(?:"[^"]*"|'[^']*'|[^\s"';&|<>()`])+/g) ?? [];
	// A quoted word may itself be a command, as after `sh -c`.
	const plain = words.flatMap(word => [word, ...(/\s/.test(word) ? word.split(/[\s;&|]+/) : [])]);
	return plain.flatMap((word, index) => {
		const name = word
			.replace(/["']/g, '')
			.replace(/\$\{(\w+)[^}]*\}|\$(\w+)/g, (whole, braced, bare) => variables[braced ?? bare] ?? whole);
		const isRun = /^((ba|z)?sh|source|\.|python3?|node|ruby|perl)$/.test(plain[index - 1] ?? '');
		// What follows `$(git rev-parse --show-toplevel)` looks like a path from the root.
		const files = [path.resolve(project, name), path.join(project, name)];
		return files.filter(file => isWithin(project, file) && isScript(file, isRun));
	});
}

/** A script in a folder of hooks may well load its neighbours. */
function neighboursOf(file: string, project: string): string[] {
	const folder = path.dirname(file);
	if (!path.relative(project, folder).split(path.sep).includes('hooks')) return [];
	const entries = readdirSync(folder, {recursive: true, withFileTypes: true});
	return entries.map(entry => path.join(entry.parentPath, entry.name)).filter(each => isScript(each, false));
}

/** A claim that changes with its summary, and with the project's scripts that `commands` name. */
export function claimOf(
	summary: string[],
	commands: string[],
	{workspace: {project}}: Host,
	variables: Record<string, string>,
): Claim {
	const named = new Set(commands.flatMap(command => namedBy(command, project, {PWD: project, ...variables})));
	const scripts = [...new Set([...named].flatMap(file => [file, ...neighboursOf(file, project)]))].sort();
	const contents = fingerprintOf(scripts.map(file => ({file, label: labelOf(project, file)})));
	return {summary, fingerprint: JSON.stringify([summary, contents])};
}
