import {outline, type Statement} from './outline.ts';

type Splice = {from: number; to: number; text: string};

/** A statement with its text. */
type Piece = Statement & {text: string};

const minLikeness = 0.6;
const variable = /^\s*(export )?(const |let |var )?[\w$]+\s*=(?!.*(=>|function))/;

/** Where a definition's own line starts, after its decorators. */
const headerLine = /^[ \t]*(?:export |async |def |class |function |abstract |[\w$#]+\s*\(.*\{$)/m;
const standIn =
	/^\s*(?:(?:#|\/\/|\/\*)\s*(?:\.\.\.|…).*|(?:#|\/\/|\/\*).*\b(?:rest of|existing code|unchanged|same as before)\b.*|(?:def .*:\s*)?\.\.\.,?)\s*$/gim;
const removal = /\b(remov|delet|drop|mov|inlin)(e|ing)?\b|get rid of/i;
const addition = /\b(add|new|like|similar|another|copy)\b/i;

const indentOf = (text: string) => /^[ \t]*/.exec(text)?.[0] ?? '';
const wordsIn = (text: string): string[] => text.match(/[\p{L}\p{N}_$]+/gu) ?? [];
const isSame = (one: string, other: string) =>
	one.trim().replace(/\s*\n/g, '\n') === other.trim().replace(/\s*\n/g, '\n');

/** From 0 to 1, by the words that two texts share. */
function likeness(one: string, other: string): number {
	const [ours, theirs] = [new Set(wordsIn(one)), new Set(wordsIn(other))];
	return (2 * [...ours].filter(word => theirs.has(word)).length) / (ours.size + theirs.size || 1);
}

function reindent(text: string, indent: string): string {
	const own = indentOf(text);
	if (own === indent) return text;
	return text.replace(/^[ \t]*(?=\S)/gm, found => (found.startsWith(own) ? indent + found.slice(own.length) : found));
}

const piecesOf = (statements: Statement[], text: string): Piece[] =>
	statements.map(statement => ({...statement, text: text.slice(statement.from, statement.to)}));

const isBlock = (piece: Piece) => piece.name !== undefined && !variable.test(piece.text);
const decoratorsOf = ({text}: Piece) => (/^\s*@/.test(text) ? text.slice(0, Math.max(0, text.search(headerLine))) : '');
const moduleOf = ({text}: Piece) => /\{.*\}.*?['"](.+?)['"]/s.exec(text)?.[1];

/** An import of some names from a module, with those of another such import added. */
function joinImports(old: string, written: string): string {
	const namesIn = (text: string) => (/\{(.*?)\}/s.exec(text)?.[1] ?? '').split(',').map(name => name.trim());
	const added = namesIn(written).filter(name => name && !namesIn(old).includes(name));
	return added.length > 0 ? old.replace(/(,?\s*)\}/, (_, end) => `, ${added.join(', ')}${end}}`) : old;
}

class Merge {
	readonly splices: Splice[] = [];
	readonly #file: string;
	readonly #code: string;
	readonly #request: string;
	readonly #mentioned: Set<string>;

	constructor(file: string, code: string, request: string) {
		this.#file = file;
		this.#code = code;
		this.#request = request;
		this.#mentioned = new Set(wordsIn(request));
	}

	/** Merges the statements of one level: the top of the file, or one class. */
	level(oldStatements: Statement[], newStatements: Statement[]): void {
		const [old, written] = [piecesOf(oldStatements, this.#file), piecesOf(newStatements, this.#code)];
		const pairs = this.#pair(old, written);
		const before = this.splices.length;
		for (const [piece, partner] of pairs) if (isBlock(piece)) this.#replace(partner, piece);
		// Whatever follows the last changed function, and was not asked about, is an example of its use.
		const examples = this.splices.length > before ? written.slice(written.findLastIndex(isBlock) + 1) : [];
		for (const [piece, partner] of pairs) {
			const lost = wordsIn(partner.text).filter(word => !wordsIn(piece.text).includes(word));
			const isAskedAbout = [partner.name ?? '', ...lost].some(word => this.#mentioned.has(word));
			if (!isBlock(piece) && (isAskedAbout || !examples.includes(piece))) this.#replace(partner, piece);
		}
		const changesDefinitions = this.splices.length > before;
		let anchor: Piece | undefined;
		for (const piece of written) {
			const isUsed = piece.name && (this.#mentioned.has(piece.name) || this.#isUsedIn(piece, written));
			// Beside a changed definition, what is loose or unused is an example of its use.
			const importsItself = written.some(({name = ''}) => wordsIn(piece.text).slice(2).includes(name));
			const isWanted = piece.kind === 'import' ? !importsItself : isUsed || !changesDefinitions;
			if (!pairs.has(piece) && isBlock(piece)) this.#assertNotInner(piece, old);
			if (pairs.has(piece)) anchor = pairs.get(piece);
			else if (isWanted)
				this.#add(piece, anchor, old, pairs.get(written.find(each => each.name && pairs.has(each)) ?? piece));
		}
		const left = old.filter(piece => piece.kind === 'definition' && ![...pairs.values()].includes(piece));
		// Code that repeats all the rest, and changes nothing else, leaves out what was asked about on purpose.
		const mayRemove = removal.test(this.#request) && this.splices.length === before && pairs.size > 0;
		if (mayRemove && left.every(({name = ''}) => this.#mentioned.has(name)))
			for (const {from, to} of left)
				this.splices.push({from, to: to + (/^\n*/.exec(this.#file.slice(to))?.[0].length ?? 0), text: ''});
	}

	/** Added at this level, it would leave the definition that it was meant to replace as it is. */
	#assertNotInner({name = ''}: Piece, old: Piece[]): void {
		const inner = new RegExp(
			`^[ \\t]+(?:async )?(?:def |function )?${name.replace(/\W/g, '\\$&')}\\s*\\(.*[:{]\\s*$`,
			'm',
		);
		const holder = old.find(piece => isBlock(piece) && inner.test(piece.text.slice(piece.text.indexOf('\n'))));
		if (holder) throw new Error(`${name} is inside ${holder.name}; write it inside its class or function`);
	}

	/** A variable counts only before its use, since the same name is often an argument in an example after it. */
	#isUsedIn(piece: Piece, written: Piece[]): boolean {
		const users = variable.test(piece.text) ? written.slice(written.indexOf(piece)) : written;
		return users.some(other => other !== piece && other.name && wordsIn(other.text).includes(piece.name ?? ''));
	}

	/** By name or by equal text first. Then by likeness, which for a definition means that it was renamed. */
	#pair(old: Piece[], written: Piece[]): Map<Piece, Piece> {
		const pairs = new Map<Piece, Piece>();
		const free = new Set(old);
		const pairBy = (score: (piece: Piece, partner: Piece) => number) => {
			for (const piece of written.filter(each => !pairs.has(each))) {
				const candidates = [...free].filter(partner => partner.kind === piece.kind);
				const [best] = candidates.sort((one, other) => score(piece, other) - score(piece, one));
				if (best && score(piece, best) >= minLikeness && free.delete(best)) pairs.set(piece, best);
			}
		};
		// A getter and its setter share a name.
		const opening = (piece: Piece) =>
			`${decoratorsOf(piece)} ${piece.text.slice(decoratorsOf(piece).length).split('\n', 1)[0]}`;
		pairBy((piece, partner) => {
			if (!piece.name) return Number(isSame(piece.text, partner.text));
			return piece.name === partner.name ? 1 + likeness(opening(piece), opening(partner)) : 0;
		});
		pairBy((piece, partner) => {
			// Otherwise a line that only looks like another would take its place.
			const kept = wordsIn(piece.text);
			const lost = partner.name ? [partner.name] : wordsIn(partner.text).filter(word => !kept.includes(word));
			const isMeant = lost.every(word => this.#mentioned.has(word));
			if (piece.kind === 'import' && moduleOf(piece) && moduleOf(piece) === moduleOf(partner)) return 1;
			const isAddition = addition.test(this.#request) && (piece.name !== undefined || lost.length > 0);
			if (isAddition || Boolean(piece.members) !== Boolean(partner.members)) return 0;
			if (piece.kind === 'other' && isMeant && lost.length > 0 && lost.length < wordsIn(partner.text).length) return 1;
			if (piece.kind === 'other')
				return [...free].some(each => each.name) || lost.length > 2 ? 0 : likeness(piece.text, partner.text);
			const isStillUsed = partner.name && wordsIn(this.#code).includes(partner.name);
			return isMeant && !isStillUsed ? likeness(piece.text, partner.text) : 0;
		});
		return pairs;
	}

	#replace(old: Piece, piece: Piece): void {
		if (piece.kind === 'import' && moduleOf(old) && moduleOf(old) === moduleOf(piece)) {
			const dropsOnPurpose = wordsIn(old.text).every(
				word => wordsIn(piece.text).includes(word) || this.#mentioned.has(word),
			);
			this.#put(old, dropsOnPurpose && !addition.test(this.#request) ? piece.text : joinImports(old.text, piece.text));
			return;
		}
		if (old.members?.length && piece.members?.length && old.text.includes('\n')) {
			// Members that the code leaves out stay, and so does the header, unless the code says more in it.
			const [oldHeader = '', newHeader = ''] = [old, piece].map(each => /\bclass\b.*/.exec(each.text)?.[0]);
			const from = old.from + old.text.indexOf(oldHeader);
			const saysMore =
				wordsIn(newHeader).some(word => !wordsIn(oldHeader).includes(word)) && /[:{]\s*$/.test(newHeader);
			if (saysMore)
				this.#put(
					{from, to: from + oldHeader.length},
					/\(|extends/.test(newHeader) ? newHeader : oldHeader.replace(old.name ?? '', piece.name ?? ''),
				);
			this.level(old.members, piece.members);
			return;
		}
		let text = reindent(piece.text, indentOf(old.text));
		if (old.body?.docstringTo && piece.body && !piece.body.docstringTo) {
			const headerLines = this.#code.slice(piece.from, piece.body.from).split('\n').length - 1;
			const lines = text.split('\n');
			const indent = indentOf(lines.slice(headerLines).find(line => line.trim()) ?? '');
			lines.splice(headerLines, 0, reindent(this.#file.slice(old.body.from, old.body.docstringTo), indent));
			text = lines.join('\n');
		}
		const [exported = ''] = /^export (default )?/.exec(old.text) ?? [];
		const decorators = decoratorsOf(piece) || removal.test(this.#request) ? '' : decoratorsOf(old);
		this.#put(old, decorators + (text.startsWith('export ') ? text : exported + text));
	}

	#put({from, to}: {from: number; to: number}, text: string): void {
		if (!isSame(this.#file.slice(from, to), text)) this.splices.push({from, to, text});
	}

	/** It goes after the statement that it follows in the code, or else before the first that it precedes. */
	#add(piece: Piece, after: Piece | undefined, old: Piece[], before: Piece | undefined): void {
		const gap = piece.kind === 'definition' && piece.text.includes('\n') ? '\n\n' : '\n';
		const lastOfKind = old.findLast(each => each.kind === piece.kind);
		const isDocstring = (each: Piece) => each.kind === 'other' && /^\s*[rb]?["']/.test(each.text);
		const previous = piece.kind === 'import' ? lastOfKind : after?.kind === 'import' && before ? undefined : after;
		const next = piece.kind === 'import' ? old.find(each => !isDocstring(each)) : before;
		const neighbour = previous ?? next ?? lastOfKind ?? old.at(-1);
		const text = reindent(piece.text, indentOf(neighbour?.text ?? ''));
		if (!previous && next) this.splices.push({from: next.from, to: next.from, text: text + gap});
		else
			this.splices.push({from: neighbour?.to ?? 0, to: neighbour?.to ?? 0, text: neighbour ? gap + text : `${text}\n`});
	}
}

/** The one class that holds all the definitions of some code, if none of them is at the top of the file. */
function classHolding(statements: Statement[], names: string[], request: string): Statement[] | undefined {
	if (names.length === 0 || statements.some(({name = ''}) => names.includes(name))) return undefined;
	const classes = statements.filter(({members}) => members?.some(({name = ''}) => names.includes(name)));
	const meant = classes.length > 1 ? classes.filter(({name = ''}) => wordsIn(request).includes(name)) : classes;
	return meant.length === 1 ? meant[0]?.members : undefined;
}

/** Code as a model writes it may be indented, or be a method with no class around it. */
async function readCode(name: string, written: string): Promise<{code: string; statements: Statement[]} | undefined> {
	const code = reindent(written.replace(/^\s*\n/, ''), '');
	const statements = await outline(name, code);
	const isBareMethod =
		/^(async |static |get |set )*[\w$#]+\s*\(.*\)[^;\n]*\{/.test(code) &&
		!/^(if|for|while|switch|function)\b/.test(code);
	if (statements && !isBareMethod) return {code, statements};
	const wrapped = `class _ {\n${code}\n}`;
	const members = (await outline(name, wrapped))?.[0]?.members;
	return members ? {code: wrapped, statements: members} : statements && {code, statements};
}

/** Code with no function or class in it, most of whose names are used only inside one of the file's. */
function isFragment(old: Piece[], written: Piece[]): boolean {
	if (written.some(isBlock)) return false;
	const outer = new Set(old.flatMap(piece => (isBlock(piece) ? (piece.name ?? []) : wordsIn(piece.text))));
	const names = written
		.flatMap(piece => (piece.kind === 'import' ? [] : wordsIn(piece.text)))
		.filter(word => !outer.has(word) && !/^\d/.test(word));
	return old
		.filter(isBlock)
		.some(({text}) => names.filter(name => wordsIn(text).includes(name)).length > names.length / 2);
}

/** The names that a file, or some code for it, defines, with those of its classes' members. */
export async function definedNames(name: string, text: string): Promise<string[]> {
	const {statements = []} = (await readCode(name, text)) ?? {};
	return statements.flatMap(each => [each, ...(each.members ?? [])]).flatMap(each => each.name ?? []);
}

/**
 * A file's text with some code merged in: each definition takes the place of its namesake, and the rest of the file
 * stays. Something is renamed or removed only if `request` names it. Gives nothing if either text does not parse,
 * and throws if the code is a fragment, whose place or content cannot be told.
 */
export async function mergeCode(name: string, file: string, written: string, request: string) {
	const [old, read] = [await outline(name, file), await readCode(name, written)];
	if (!old || !read) return undefined;
	if (isFragment(piecesOf(old, file), piecesOf(read.statements, read.code)))
		throw new Error('your block holds only a part of a function; give the whole function');
	const merge = new Merge(file, read.code, request);
	const names = read.statements.flatMap(statement => statement.name ?? []);
	const members = classHolding(old, names, request);
	const isImport = ({kind}: Statement) => kind === 'import';
	if (members)
		merge.level(
			members,
			read.statements.filter(statement => statement.kind === 'definition'),
		);
	merge.level(members ? old.filter(isImport) : old, members ? read.statements.filter(isImport) : read.statements);
	let [text, copied] = ['', 0];
	for (const {from, to, text: inserted} of merge.splices.toSorted(
		(one, other) => one.from - other.from || one.to - other.to,
	)) {
		text += file.slice(copied, from) + inserted;
		copied = Math.max(copied, to);
	}
	text += file.slice(copied);
	if ((text.match(standIn)?.length ?? 0) > (file.match(standIn)?.length ?? 0))
		throw new Error('your code leaves something out; write each function that changes in full');
	return text;
}
