// Secrets that can be told by their look alone. Every search here takes time in step with the text's length.
import {isDistinctive, isSecretVariable, isStandIn, looksRandom, mixesCase} from './secretValues.ts';

/** A stretch of text to mask, and what the mask is called. */
export type Span = {start: number; end: number; name: string};

/** What follows each prefix has at least 16 characters. */
const tokenPrefixes = [
	...['gh[pousr]_', 'github_pat_', 'gl(?:pat|rt|dt|ptt)-', 'npm_', 'pypi-', 'rubygems_', 'dckr_pat_', 'hf_'],
	...['sk-', 'gsk_', 'xai-', 'AIza', 'GOCSPX-', String.raw`ya29\.`, 'A[KS]IA', 'do[opr]_v1_', String.raw`hvs\.`],
	...['[sr]k_(?:live|test)_', 'whsec_', 'xox[abeprs]-', 'xapp-', 'shp(?:at|ss|ca)_', 'sbp_', 'lin_api_'],
	...[String.raw`SG\.[\w-]{16,32}\.`, 'AGE-SECRET-KEY-'],
];

/** Not the middle of a word, though it may follow `\n` in a string, or a colour code. */
const wordStart = String.raw`(?:(?<![\w+-])|(?<=^[+-]|\\n|\[[\d;]{1,12}m))`;

/** It is matched before its start is checked, which lets the search skip ahead. */
const tokenPrefix = `(?:${tokenPrefixes.join('|')})`;

type Shape = {
	name: string;
	/** The group `secret` is what is masked. It ends the match. */
	pattern: RegExp;
	isSecret(secret: string, groups: Record<string, string | undefined>): boolean;
};

const isGenerated = (text: string) => looksRandom(text) && !/example/i.test(text);

const shapes: Shape[] = [
	{
		name: 'token',
		pattern: new RegExp(
			String.raw`(?<secret>${tokenPrefix}(?<=${wordStart}${tokenPrefix})(?<rest>[\w-]{16,4096}))`,
			'gm',
		),
		isSecret: (token, {rest = ''}) =>
			/^A[KS]IA/.test(token)
				? /^[A-Z\d]{16}$/.test(rest) && !isStandIn(rest)
				: isGenerated(rest.replace(/[_-]/g, '')) && (isGenerated(rest) || mixesCase(rest) || token.startsWith('xox')),
	},
	// A JSON Web Token is no use without its signature, and its claims help in debugging.
	{
		name: 'token',
		pattern: /\.eyJ[\w-]{8,4096}\.(?<secret>[\w-]{20,2048})/g,
		isSecret: mixesCase,
	},
	{
		name: 'token',
		pattern: /authorization["']?[:=] ?["']?(?:bearer|basic|token) (?<secret>[\w+/=.~-]{16,4096})/gi,
		isSecret: isGenerated,
	},
	{
		name: 'token',
		pattern: /hooks\.slack\.com\/services\/\w{1,20}\/\w{1,20}\/(?<secret>\w{16,64})/g,
		isSecret: isGenerated,
	},
	{
		name: 'password',
		pattern: /:\/\/(?<user>[^\s/:"'`<>\\]{0,256}):(?<secret>[^\s/"'`<>\\]{1,512})(?=@[\w[$%{])/g,
		// After a port, the `@` belongs to a query or to the next address in a list.
		isSecret: (password, {user}) => password !== user && !isStandIn(password) && !/^\d{1,5}[?#,;]|\$\{/.test(password),
	},
	{name: 'token', pattern: /:\/\/(?<secret>[\w-]{20,256})(?=(:[\w-]{0,20})?@)/g, isSecret: isGenerated},
	{
		name: 'password',
		pattern: /[?&;](?:password|pwd|(?:access_|private_)?token|api_?key)=(?<secret>[\w%!*@^~+.-]{6,2048})(?![\w([])/gi,
		isSecret: value => isWrittenOut(value),
	},
	{name: 'token', pattern: /(?:Account|SharedAccess)Key=(?<secret>[A-Za-z\d+/]{20,512}={0,2})/g, isSecret: mixesCase},
	// A line of a `.env` file or of `env`, wherever it comes from: an old commit, a container, another machine.
	{
		name: 'password',
		pattern:
			/^[ \t+-]{0,20}(?:export )?(?<variable>[A-Z][A-Z\d_]{2,80})=["']?(?<secret>[^\s"'`]{6,2048})(?=["']?\r?$)/gm,
		isSecret: (value, {variable = ''}) => isSecretVariable(variable, value) && isWrittenOut(value),
	},
	// A key whose line breaks became spaces, or were dropped.
	{
		name: 'private-key',
		pattern: /BEGIN [A-Z ]{0,20}PRIVATE KEY----- ?(?<secret>[A-Za-z\d+/]{32}[A-Za-z\d+/= ]{0,16384})/g,
		isSecret: () => true,
	},
];

/** A password itself, and not code, a path or words that stand for one. */
function isWrittenOut(value: string): boolean {
	const isCode = /[([{]|^[$/~.]|,$|^[a-z_.-]+$/i.test(value);
	return !isCode && isDistinctive(value) && !isStandIn(value);
}

const mayHoldKey = (text: string) => text.includes('PRIVATE KEY') || /\b[A-Za-z\d+/]{60}/.test(text);
const armour = /-----(BEGIN|END) ([A-Z\d ]{1,40})-----/g;
/** What may stand between a key's first line and its body. */
const filler = /^[^A-Za-z]*$|(Proc-Type|DEK-Info|Version|Comment): /;
/** What diffs, searches, line numbers, quotes and comments put before a line. */
const margin = /^((\S*[:-])?\d+[:-]|\S*[./][^\s:]*:)?[\s\d+\-"'`#>|*]*$/;
const maxMargin = 300;
/** What may follow a line that is written as a string. */
const lineEnding = /(\\r)?(["'`] ?[+,;)]{0,2})? ?\\?\s*$/;
const maxEnding = 12;

type Line = {start: number; text: string};

/** The base64 that ends a line, but for closing quotes. `isAlone` if it has only a margin before it. */
function base64In({start, text}: Line): (Line & {isAlone: boolean}) | undefined {
	const end = text.length - (lineEnding.exec(text.slice(-maxEnding))?.[0].length ?? 0);
	let from = end;
	while (from > 0 && /[A-Za-z\d+/=]/.test(text.charAt(from - 1))) from--;
	if (from === end) return undefined;
	const isAlone = from <= maxMargin && margin.test(text.slice(0, from));
	return {start: start + from, text: text.slice(from, end), isAlone};
}

/** PEM wraps at 64 characters and OpenSSH at 70. The `+` may be a diff's. */
const isKeyWide = ({text}: Line) => /^\+?(.{64}|.{70})$/.test(text) && mixesCase(text) && looksRandom(text);

/**
 * The lines of private keys. A page, a hunk or a search may show some with neither end of their key, so a line that
 * is as wide as a key's is masked too, unless it is seen to be part of something public, such as a certificate.
 */
function keySpans(text: string): Span[] {
	if (!mayHoldKey(text)) return [];
	const found: Line[][] = [];
	let body: Array<Line & {isAlone: boolean}> = [];
	let opening: string | undefined;
	const settle = (closing?: string) => {
		const label = opening ?? closing;
		// Code that only mentions a key's first line is followed by words.
		const isKey = label?.includes('PRIVATE') && (closing || (body[0]?.text.length ?? 0) >= 16);
		if (isKey) found.push(body);
		else if (!label) found.push(body.filter(line => line.isAlone && isKeyWide(line)));
		body = [];
	};
	let start = 0;
	for (const [index, piece] of text.split(/(\n|\\{1,2}n)/).entries()) {
		const line = {start, text: piece};
		start += piece.length;
		if (index % 2 === 1) continue;
		const marks = piece.includes('-----') ? [...piece.matchAll(armour)] : [];
		const base64 = marks.length === 0 ? base64In(line) : undefined;
		if (base64 && (base64.isAlone || (opening && base64.text.length >= 40))) body.push(base64);
		else if (marks.length > 0 || !filler.test(piece)) {
			settle(marks[0]?.[1] === 'END' ? marks[0][2] : undefined);
			opening = marks.at(-1)?.[1] === 'BEGIN' ? marks.at(-1)?.[2] : undefined;
		}
	}
	settle();
	// A diff keeps its signs.
	const spanOf = ({start, text}: Line) => ({start: start + Number(text[0] === '+'), end: start + text.length});
	return found.flat().flatMap(line => (line.text === '+' ? [] : {...spanOf(line), name: 'private-key'}));
}

export function spansByShape(text: string): Span[] {
	const spans = keySpans(text);
	for (const {name, pattern, isSecret} of shapes)
		for (const {0: whole, index, groups = {}} of text.matchAll(pattern)) {
			const {secret = '', variable} = groups;
			const end = index + whole.length;
			if (isSecret(secret, groups)) spans.push({start: end - secret.length, end, name: variable ?? name});
		}
	return spans;
}

/** No key that is in use is longer. */
const maxShapeLength = 16_384;
const maxWordLength = 4096;

/** Where a key begins whose end has not come yet, or -1. */
function openKeyStart(text: string): number {
	const from = Math.max(0, text.length - maxShapeLength);
	const start = text.slice(from).lastIndexOf('-----BEGIN ');
	return start === -1 || /-----END [A-Z\d ]+-----/.test(text.slice(from + start)) ? -1 : from + start;
}

/** How much of the end of `text` is needed to make sense of what follows it. */
export function contextOf(text: string): string {
	const line = text.slice(-maxWordLength);
	const keyStart = openKeyStart(text);
	return keyStart === -1 ? line.slice(line.lastIndexOf('\n') + 1) : text.slice(keyStart);
}

/** Of a longer one, such as minified code, only an address or a name that has just begun is held back. */
const maxHeldWord = 160;
const secretStart = /(:\/\/[^/]*|(?<![\w-])[\w-]{1,64})$/;

/** Where an ending starts that may yet grow into one of the shapes. A prompt's last word, or a row of dots, cannot. */
export function unfinishedShapeStart(text: string): number {
	const limit = Math.max(0, text.length - maxWordLength);
	let start = text.length;
	while (start > limit && !/[\s"'`<>]/.test(text.charAt(start - 1))) start--;
	const word = text.slice(start);
	if (openKeyStart(text) !== -1) return start;
	if (word.length > maxHeldWord) return text.length - (secretStart.exec(word.slice(-maxHeldWord))?.[0].length ?? 0);
	const isPlain = /^([A-Z]?[a-z]{0,15}[.:!?]*|[\d.%]*)$/.test(word);
	return isPlain ? text.length : start;
}
