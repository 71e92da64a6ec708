/** One argument, after quotes, braces and `~` are dealt with. */
export type Word = {
	text: string;
	/** Present when it has wildcards. A backslash marks each character that was quoted. */
	glob?: string;
	/** Its value depends on a variable or a substitution, and `text` is as it was written. */
	unknown?: boolean;
};

type WordContext = {
	home: string;
	/** The length of the substitution that the grammar found at this offset, if it found one. */
	substitutionAt(offset: number): number | undefined;
};

const maxAlternatives = 64;
const quoted = (text: string) => text.replace(/[^\w/]/gu, '\\$&');
export const unquoted = (pattern: string) => pattern.replace(/\\(.)/gsu, '$1');
/** Blanks out what was quoted, so that what is left is syntax, at the same offsets. */
export const maskQuoted = (pattern: string) => pattern.replace(/\\./gs, '__');

/** `undefined` for ranges, nested braces and too many results. */
function expandBraces(pattern: string): string[] | undefined {
	const syntax = maskQuoted(pattern);
	if (!/,|\.\./.test(syntax.slice(syntax.indexOf('{') >>> 0, syntax.lastIndexOf('}') + 1))) return [pattern];
	let results = [''];
	let position = 0;
	for (const [index, piece] of syntax.split(/(\{[^{}]*\})/).entries()) {
		const isList = index % 2 === 1;
		if (isList ? !piece.includes(',') : /[{}]/.test(piece)) return undefined;
		const choices = (isList ? piece.slice(1, -1).split(',') : [piece]).map(({length}) => {
			position += length + Number(isList);
			return pattern.slice(position - length, position);
		});
		position += Number(isList);
		results = results.flatMap(start => choices.map(choice => start + choice));
		if (results.length > maxAlternatives) return undefined;
	}
	return results.includes('') ? undefined : results;
}

function toWord(pattern: string, home: string): Word {
	const expanded = pattern.replace(/^~(?=\/|$)/, () => quoted(home));
	const [text, syntax] = [unquoted(expanded), maskQuoted(expanded)];
	if (/^~|^\w+=(.*:)?~/.test(syntax)) return {text, unknown: true};
	return /[*?[]/.test(syntax) && text !== '[' ? {text, glob: expanded} : {text};
}

/**
 * Reads what the grammar took for one word by bash's own quoting rules.
 * `undefined` if bash would not end the word there, or if it holds an expansion that could run something unseen.
 */
export function readWord(source: string, {home, substitutionAt}: WordContext): Word[] | undefined {
	let pattern = '';
	let unknown = false;
	let inString = false;
	for (let at = 0; at < source.length; ) {
		const rest = source.slice(at);
		const take = (expression: RegExp) => {
			const found = expression.exec(rest)?.[0];
			at += found?.length ?? 0;
			return found;
		};
		const literal = inString ? undefined : take(/^'[^']*'/);
		if (literal) pattern += quoted(literal.slice(1, -1));
		else if (take(/^"/)) inString = !inString;
		else if (take(/^\\\n/)) continue;
		else if (take(inString ? /^\\[$`"\\]/ : /^\\./s)) pattern += quoted(rest.charAt(1));
		else if ((inString ? /^(\$\(|`)/ : /^([$<>]\(|`)/).test(rest)) {
			const length = substitutionAt(at);
			if (!length) return undefined;
			at += length;
			unknown = true;
		} else if ((inString || !/[\s*?[]/.test(home)) && take(/^\$(HOME(?![\w\\])|\{HOME\})/)) pattern += quoted(home);
		else if (take(/^\$([A-Za-z_]\w*|[\d?$!#@*-]|\{\w+(:?[-+][\w./ -]*|[#%]{1,2}[\w./*-]*)?\})/)) unknown = true;
		else if (!inString && take(/^\$'([^'\\]|\\.)*'/s)) unknown = true;
		else if ((inString ? /^\$([{[]|\\\n)/ : /^(\$.|[ \t\n;&|<>()'\\])/s).test(rest)) return undefined;
		else {
			const plain = take(inString ? /^.[^"$`\\]*/s : /^.[\w./-]*/s) ?? '';
			pattern += inString ? quoted(plain) : plain;
		}
	}
	if (inString || source === '' || source.startsWith('#')) return undefined;
	// An empty quote leaves no mark in the pattern, yet it changes what `~` means.
	const patterns = unknown || /^(''|"")+~|^~(''|"")/.test(source) ? undefined : expandBraces(pattern);
	return patterns?.map(each => toWord(each, home)) ?? [{text: source, unknown: true}];
}
