import {readdirSync, readFileSync, realpathSync, statSync} from 'node:fs';
import path from 'node:path';
import {isOffLimits} from '../../permissions/visibility.ts';
import {isWithin} from '../../protocol/paths.ts';
import {megabytes} from '../../protocol/text.ts';
import {resolvePath} from '../../workspace/location.ts';
import {assertRegular, parseTextFile, plainText} from '../../workspace/textFile.ts';
import type {Host} from '../extension.ts';
import {type Origin, warnOf} from '../origins.ts';

const sizeLimit = 2 ** 20;

function realPathOf({path: file, boundary}: Origin): string {
	const real = realpathSync.native(file);
	if (boundary && !isWithin(boundary, real)) throw new Error('it leads out of the project');
	return real;
}

/** The text of a file that goes to the model unasked, and so in no mode may be a secret. */
export function readText(origin: Origin, {permissions: {rules, places}}: Host): string {
	const real = realPathOf(origin);
	// The user's own instructions lie in a folder that is otherwise private.
	const policy = {mode: 'ask' as const, rules, places: origin.boundary ? places : {...places, own: []}};
	if ([origin.path, real].some(file => isOffLimits(policy, file) || /[\\/]\.git[\\/]/i.test(file)))
		throw new Error('it may hold secrets, or a rule keeps it from being read');
	const stats = statSync(real);
	assertRegular(stats, 'it');
	if (stats.size > sizeLimit) throw new Error(`it is over the limit of ${megabytes(sizeLimit)}`);
	return plainText(parseTextFile(readFileSync(real), 'it'));
}

/** What a folder holds, in a fixed order, without hidden entries. Nothing, if it is not a folder. */
export function entriesOf(folder: Origin, host: Host): Origin[] {
	try {
		if (!statSync(folder.path).isDirectory()) return [];
		const names = readdirSync(realPathOf(folder)).filter(name => !name.startsWith('.'));
		return names.sort().map(name => ({...folder, path: path.join(folder.path, name)}));
	} catch (error) {
		return warnOf(folder, error, host) ?? [];
	}
}

/** The Markdown files in a folder, and in three levels of its subfolders. */
export function markdownIn(folder: Origin, host: Host, levels = 3): Origin[] {
	return entriesOf(folder, host).flatMap(entry => {
		if (/\.md$/i.test(entry.path)) return entry;
		return levels > 0 ? markdownIn(entry, host, levels - 1) : [];
	});
}

function isFile(file: string): boolean {
	try {
		return statSync(file, {throwIfNoEntry: false})?.isFile() ?? false;
	} catch {
		return false;
	}
}

function withoutCode(text: string): string {
	let fence = '';
	const lines = text.split('\n').filter(line => {
		const [, mark = ''] = /^\s*(`{3,}(?=[^`]*$)|~{3,})/.exec(line) ?? [];
		const isProse = !fence && !mark;
		if (mark) fence = !fence ? mark : mark.startsWith(fence) ? '' : fence;
		return isProse;
	});
	return lines.join('\n').replace(/`[^`\n]*`/g, ' ');
}

/** The files that `text` names as `@path`, outside code. A name that is no file is a handle or a package. */
export function mentionsIn(text: string, folder: Origin, {workspace}: Host): Origin[] {
	const names = Array.from(withoutCode(text).matchAll(/(?<=^|[\s(*])@((?:\\ |\S){1,500})/g), ([, name = '']) => name);
	return [...new Set(names)].flatMap(name => {
		const spelled = name.replaceAll('\\ ', ' ');
		const file = [spelled, spelled.replace(/#.*|[.,;:!?)*]+$/, '')]
			.map(each => resolvePath(folder.path, workspace.home, each))
			.find(isFile);
		return file ? {...folder, path: file} : [];
	});
}
