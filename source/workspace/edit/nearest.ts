import {head} from '../../protocol/text.ts';

const mostLines = 20;

const wordsOf = (line: string) =>
	new Set(
		head(line, 500)
			.toLowerCase()
			.match(/[\p{L}\d]+|[^\s\p{L}\d]/gu),
	);

/** The lines of a file that look most like `quoted`, for a model whose quotation was not found. */
export function nearestLines(lines: string[], quoted: string[]): string {
	const longest = quoted.reduce((best, line) => (line.trim().length > best.trim().length ? line : best), '');
	const wanted = wordsOf(longest);
	const others = new Set(quoted.map(line => line.trim()).filter(Boolean));
	let best = {index: -1, score: 0};
	for (const [index, line] of lines.entries()) {
		const words = wordsOf(line);
		const shared = [...words].filter(word => wanted.has(word)).length;
		const neighbours = [lines[index - 1], lines[index + 1]].filter(near => others.has(near?.trim() ?? '')).length;
		const score = shared / (words.size + wanted.size - shared || 1) + neighbours / 4;
		if (score > best.score) best = {index, score};
	}
	if (best.index === -1) return 'Nothing there is like it; read the file.';
	const first = Math.max(0, best.index - Math.min(quoted.indexOf(longest), mostLines / 2) - 1);
	const shown = lines.slice(first, first + Math.min(quoted.length + 2, mostLines)).map(line => head(line, 300));
	return `The nearest are lines ${first + 1}-${first + shown.length}:\n${shown.join('\n')}`;
}
