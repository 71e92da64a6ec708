import {diffWordsWithSpace} from 'diff';
import type {Hunk} from '../../protocol/messages.ts';
import {printable} from '../../protocol/text.ts';
import {style} from '../style.ts';

const mostWordEdits = 12;

/** A removed line and the one that replaces it, with the words that differ marked, if they are mostly alike. */
function markWords(before: string, after: string): [string, string] {
	const parts = diffWordsWithSpace(before, after, {maxEditLength: mostWordEdits}) ?? [];
	const shared = parts.reduce((sum, part) => sum + (part.added || part.removed ? 0 : part.value.trim().length), 0);
	if (shared * 3 < Math.max(before.trim().length, after.trim().length)) return [before, after];
	const side = (other: 'added' | 'removed') =>
		parts.map(part => (part[other] ? '' : part.added || part.removed ? style.marked(part.value) : part.value)).join('');
	return [side('added'), side('removed')];
}

function hunkRows({oldStart, newStart, lines}: Hunk, width: number): string[] {
	const texts = lines.map(line => printable(line.slice(1)).replaceAll('\t', '    '));
	const signs = lines.map(line => line[0]).join('');
	for (const {index, 1: removed = '', 2: added = ''} of signs.matchAll(/(-+)(\+*)/g)) {
		for (let offset = 0; offset < Math.min(removed.length, added.length); offset++) {
			const [from, to] = [index + offset, index + removed.length + offset];
			[texts[from], texts[to]] = markWords(texts[from] ?? '', texts[to] ?? '');
		}
	}
	let [oldLine, newLine] = [oldStart, newStart];
	return texts.map((text, index) => {
		const sign = signs[index];
		const number = style.faint(String(sign === '-' ? oldLine : newLine).padStart(width));
		if (sign !== '+') oldLine++;
		if (sign !== '-') newLine++;
		return `  ${number} ${(sign === '+' ? style.good : sign === '-' ? style.bad : style.faint)(`${sign} ${text}`)}`;
	});
}

/** At most `most` of the diff's lines, with numbers. */
export function diffRows(hunks: Hunk[], most: number): string[] {
	const last = hunks.at(-1);
	const width = last ? String(Math.max(last.oldStart, last.newStart) + last.lines.length).length : 0;
	let room = most;
	return hunks.flatMap((hunk, index) => {
		const lines = hunk.lines.slice(0, Math.max(0, room));
		room -= lines.length;
		const divider = index > 0 && lines.length > 0 ? [style.faint(`  ${'⋮'.padStart(width)}`)] : [];
		return [...divider, ...hunkRows({...hunk, lines}, width)];
	});
}
