import {readdirSync, readFileSync, statSync} from 'node:fs';
import path from 'node:path';
import {isWithin} from '../base/paths.ts';
import {sha256} from '../base/text.ts';
import type {TrustRequest} from '../permissions/trust.ts';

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

function namedBy(command: string, project: string, variables: Record<string, string>, cwd: string): string[] {
	const words = command.match(/(?:"[^"]*"|'[^']*'|[^\s"';&|<>()`])+/g) ?? [];
	// A quoted word may itself be a command, as after `sh -c`.
	const plain = words.flatMap(word => [word, ...(/\s/.test(word) ? word.split(/[\s;&|]+/) : [])]);
	return plain.flatMap((word, index) => {
		const name = word
			.replace(/["']/g, '')
			.replace(/\$\{(\w+)[^}]*\}|\$(\w+)/g, (whole, braced, bare) => variables[braced ?? bare] ?? whole);
		const isRun = /^((ba|z)?sh|source|\.|python3?|node|ruby|perl)$/.test(plain[index - 1] ?? '');
		// What follows `$(git rev-parse --show-toplevel)` looks like a path from the root.
		const files = [path.resolve(cwd, name), path.join(project, name)];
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

/** The project's scripts that these command lines would run from `cwd`, as far as their words show. */
export function scriptsIn(
	commands: string[],
	project: string,
	variables: Record<string, string> = {},
	cwd = project,
): string[] {
	const named = new Set(commands.flatMap(command => namedBy(command, project, {PWD: cwd, ...variables}, cwd)));
	return [...new Set([...named].flatMap(file => [file, ...neighboursOf(file, project)]))].sort();
}

function hashOf(file: string): string {
	try {
		return sha256(readFileSync(file));
	} catch {
		// What cannot be read cannot run, and counts as changed once it can.
		return 'unreadable';
	}
}

/** A claim that changes with its summary, and with what `files` hold. */
export function trustRequestFor(summary: string[], files: string[]): TrustRequest {
	return {summary, fingerprint: sha256(JSON.stringify([summary, files.map(file => [file, hashOf(file)])]))};
}
