import {readdirSync, statSync} from 'node:fs';
import * as z from 'zod/mini';
import {unlessMissing} from '../source/base/errors.ts';
import {count} from '../source/base/text.ts';
import {readFingerprint} from '../source/files/readState.ts';
import {assertRegular, type Page, readPage} from '../source/files/textFile.ts';
import {createNamedTool, type ToolOutput, toolOutput} from '../source/toolkit/tool.ts';
import {filePath} from './change.ts';

const roomForFooter = 150;

function listFolder(folder: string, first: number, lines: number, characters: number): ToolOutput {
	const names = readdirSync(folder, {withFileTypes: true})
		.map(entry => entry.name + (entry.isDirectory() ? '/' : ''))
		.sort();
	let room = characters;
	const shown = names.slice(first - 1, first - 1 + lines).filter(name => {
		room -= name.length + 1;
		return room >= 0;
	});
	const next = first + shown.length;
	const footer = next <= names.length ? `\n[${names.length} entries in all. Read on with offset ${next}.]` : '';
	return toolOutput({
		text: (shown.join('\n') || '[No entries.]') + footer,
		display: {kind: 'summary', text: count(names.length, 'item')},
	});
}

function footerOf({text, first, last, reachesEnd, cutLine}: Page): string {
	if (cutLine) return `\n[Line ${first} is too long to show in full. The next line is at offset ${first + 1}.]`;
	if (!reachesEnd) return `[Lines ${first}-${last}. Read on with offset ${last + 1}.]`;
	return text ? '' : '[The file is empty.]';
}

export const readFile = createNamedTool({
	name: 'read_file',
	description: 'Read a file or list a folder. offset and limit count lines.',
	parameters: z.object({file: filePath, offset: z.optional(z.number()), limit: z.optional(z.number())}),
	readOnly: true,
	effects: ({file}) => [{kind: 'read', path: file}],
	title: ({file}, workspace) => `Read ${workspace.locate(file).label}`,
	async execute({file, offset = 1, limit = 0}, {workspace, signal, limit: room}) {
		const location = workspace.locate(file);
		const stats = unlessMissing(() => statSync(location.real));
		if (!stats) throw new Error(`${location.label} does not exist.`);
		const first = Math.max(1, Math.floor(offset));
		const lines = limit >= 1 ? Math.floor(limit) : Number.POSITIVE_INFINITY;
		const characters = room - roomForFooter;
		if (stats.isDirectory()) return listFolder(location.real, first, lines, characters);
		assertRegular(stats, location.label);
		// Taken first, so that a save during the read counts as a later change.
		const fingerprint = readFingerprint(location.real) ?? '';
		const page = await readPage(location, {size: stats.size, first, lines, characters, signal});
		const isWhole = first === 1 && page.reachesEnd;
		return toolOutput({
			text: (page.cutLine ? workspace.secrets.maskCut(page.text) : page.text) + footerOf(page),
			display: {
				kind: 'summary',
				text: isWhole ? count(page.last, 'line') : `lines ${first}-${Math.max(first, page.last)}`,
			},
			saw: workspace.readState.read(location.real, fingerprint, page),
		});
	},
});
