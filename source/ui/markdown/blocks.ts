import {Lexer, type MarkedToken} from 'marked';

/** The lexer recurses for each quote or list that a line opens, and would run out of stack. */
const tooDeep = /^(?:>\s*|(?:[*+-]|\d+[.)])\s+){50}/;

/** The blocks in some lines, or none if they nest too deeply to be more than text. */
export function lexBlocks(lines: string[]): MarkedToken[] {
	const trimmed = lines.map(line => line.trim());
	return trimmed.some(line => tooDeep.test(line)) ? [] : (Lexer.lex(trimmed.join('\n')) as MarkedToken[]);
}
