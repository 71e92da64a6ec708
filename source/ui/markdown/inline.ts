import {Lexer, type MarkedToken, type Token} from 'marked';
import {hasColour, style} from '../style.ts';

const entities: Record<string, string> = {amp: '&', lt: '<', gt: '>', quot: '"', nbsp: ' '};
const hasMarkup = /[*_`[<~\\&@]|:\/\/|www\./;

function renderToken(token: MarkedToken): string {
	switch (token.type) {
		case 'strong':
			return hasColour() ? style.strong(renderTokens(token.tokens)) : token.raw;
		case 'em':
			return hasColour() ? style.slanted(renderTokens(token.tokens)) : token.raw;
		case 'del':
			return hasColour() && token.raw.startsWith('~~') ? style.struck(renderTokens(token.tokens)) : token.raw;
		case 'codespan':
			return hasColour() ? style.accent(token.text) : token.raw;
		case 'link':
		case 'image':
			// The address is always shown: a model's label must not hide where a link leads.
			if (!token.raw.includes('](') || token.text === token.href) return style.underlined(token.text);
			return `${renderTokens(token.tokens)} (${style.underlined(token.href)})`;
		case 'escape':
			return token.text;
		case 'text':
			return token.raw.replace(/&(\w+);/g, (found, name) =>
				Object.hasOwn(entities, name) ? (entities[name] ?? '') : found,
			);
		default:
			return token.raw;
	}
}

const renderTokens = (tokens: Token[]): string => tokens.map(token => renderToken(token as MarkedToken)).join('');

export function renderInline(text: string): string {
	return hasMarkup.test(text) ? renderTokens(Lexer.lexInline(text)) : text;
}

/** The start of an unfinished line whose look no later text can change: it stops before any mark left open. */
export function settledPart(text: string): string {
	const words = text.slice(0, text.lastIndexOf(' ') + 1);
	if (!hasMarkup.test(words)) return words;
	let [length, settled] = [0, 0];
	for (const {type, raw} of Lexer.lexInline(words)) {
		if (type !== 'codespan' && type !== 'text' && /[`<[]/.test(raw.slice(1))) break;
		const open = type === 'text' ? raw.search(/[`[<]|[*~](?! )|(?<![A-Za-z\d])_/) : -1;
		const space = type === 'text' ? raw.lastIndexOf(' ', open === -1 ? undefined : open) : -1;
		if (space !== -1) settled = length + space + 1;
		if (open !== -1) break;
		length += raw.length;
	}
	return words.slice(0, settled);
}
