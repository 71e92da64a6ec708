import {readdirSync, readFileSync, realpathSync, statSync} from 'node:fs';
import path from 'node:path';
import {isWithin} from '../../base/paths.ts';
import {megabytes} from '../../base/text.ts';
import {resolvePath} from '../../files/location.ts';
import {assertRegular, parseTextFile, plainText} from '../../files/textFile.ts';
import {isOffLimits} from '../../permissions/judgeFile.ts';
import type {Origin} from '../../settings/files.ts';
import {type PluginContext, warnSkipped} from '../extension.ts';

export type FrontMatter = Map<string, string | string[]>;

/** Much front matter in use is not valid YAML, such as `argument-hint: [a] [b]`. Such a value is taken as it stands. */
async function parseValue(source: string): Promise<string | string[]> {
	const plain = source.trim();
	if (!/^["'|>]|\n/.test(plain) && !/^\s*\n/.test(source)) return plain;
	return (await import('./yamlValue.ts')).yamlValue(source) ?? plain;
}

/** Splits a Markdown file into its body and those `wanted` fields that it has. */
export async function splitFrontMatter(text: string, wanted: string[]): Promise<{fields: FrontMatter; body: string}> {
	const fields: FrontMatter = new Map();
	const [first = '', ...lines] = text.trim().split('\n');
	if (first.trimEnd() !== '---') return {fields, body: text.trim()};
	const end = lines.findIndex(line => line.trimEnd() === '---');
	if (end === -1) throw new Error('its front matter has no closing ---');
	const header = lines.slice(0, end).filter(line => !line.startsWith('#'));
	for (const entry of header.join('\n').split(/\n(?=\w[\w-]* *:)/)) {
		const [, name = '', source = ''] = /^\s*([\w-]+) *:(.*)$/s.exec(entry) ?? [];
		const key = name.toLowerCase().replaceAll('_', '-');
		if (wanted.includes(key)) fields.set(key, await parseValue(source));
	}
	return {
		fields,
		body: lines
			.slice(end + 1)
			.join('\n')
			.trim(),
	};
}

const sizeLimit = 2 ** 20;

function realPathOf({path: file, boundary}: Origin): string {
	const real = realpathSync.native(file);
	if (boundary && !isWithin(boundary, real)) throw new Error('it leads out of the project');
	return real;
}

/** The text of a file that goes to the model unasked, and so in no mode may be a secret. */
export function readText(origin: Origin, {permissions: {rules, places}}: PluginContext): string {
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
export function entriesOf(folder: Origin, context: PluginContext): Origin[] {
	try {
		if (!statSync(folder.path).isDirectory()) return [];
		const names = readdirSync(realPathOf(folder)).filter(name => !name.startsWith('.'));
		return names.sort().map(name => ({...folder, path: path.join(folder.path, name)}));
	} catch (error) {
		return warnSkipped(folder, error, context) ?? [];
	}
}

/** The Markdown files in a folder, and in three levels of its subfolders. */
export function markdownIn(folder: Origin, context: PluginContext, levels = 3): Origin[] {
	return entriesOf(folder, context).flatMap(entry => {
		if (/\.md$/i.test(entry.path)) return entry;
		return levels > 0 ? markdownIn(entry, context, levels - 1) : [];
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
export function mentionsIn(text: string, folder: Origin, {workspace}: PluginContext): Origin[] {
	const names = Array.from(withoutCode(text).matchAll(/(?<=^|[\s(*])@((?:\\ |\S){1,500})/g), ([, name = '']) => name);
	return [...new Set(names)].flatMap(name => {
		const spelled = name.replaceAll('\\ ', ' ');
		const file = [spelled, spelled.replace(/#.*|[.,;:!?)*]+$/, '')]
			.map(each => resolvePath(folder.path, workspace.home, each))
			.find(isFile);
		return file ? {...folder, path: file} : [];
	});
}
