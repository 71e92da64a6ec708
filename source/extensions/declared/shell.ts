import type {Params} from '../../toolkit/styles.ts';
import type {Launch} from './launch.ts';
import {asText, type Placeholder, type Template} from './template.ts';
import {assertOperand, isCodePosition} from './words.ts';

const tokens =
	/(?<=^|[\s;&|(])#.*|\\[\s\S]|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\$\{\w+\}|<<|\$?\(\(|\$['{[]|\[\[|[<>]&?|[\w/.=-]+|[\s\S]/g;
/** Past these, quoting follows other rules, or a variable's value is evaluated. */
const beyondReading = /^(<<|\$?\(\(|\$['{[]$|\[\[|[`'"]$|".*(`|\$\([^)]*"$|\$\{[^}]*"$))/s;
const startsCommand = /^(if|then|else|elif|do|while|until|!|\{|\w+=.*)$/s;

/** Turns each placeholder in a shell script into a quoted variable. */
export function shellLaunch(script: Template): (args: Params) => Launch {
	const take = script.cursor();
	const uses: Array<Placeholder & {text: string; name: string; before?: string[]}> = [];
	let words: string[] = [];
	let [word, isLost] = ['', false];
	for (const {0: token, index: start} of script.masked().matchAll(tokens)) {
		const end = start + token.length;
		const inside = take(end);
		if (token.startsWith('#') && !word) continue;
		for (const placeholder of inside) {
			const refuse = (where: string) =>
				script.field.problem(
					`a placeholder ${where} cannot be made safe; make it a word of its own, or pass it through env`,
					placeholder.start,
				);
			const isQuoted = /^['"]/.test(token);
			if (isLost || token.startsWith('\\') || script.text[placeholder.start - 1] === '$')
				throw refuse('after a here-document, backquote, backslash, $ or arithmetic');
			if (isQuoted && token.length !== placeholder.end - placeholder.start + 2) throw refuse('inside a longer string');
			const prefix = word + (isQuoted ? '' : token.slice(0, placeholder.start - start));
			const isAssigned = words.length === 0 && /^\w+=/.test(prefix);
			if (!isAssigned && isCodePosition(words)) throw refuse('that would be run as code');
			const name = `INKLING_ARGUMENT_${uses.length}`;
			const before = prefix ? undefined : [...words];
			uses.push({...placeholder, ...(isQuoted && {start, end}), name, before, text: `"\${${name}}"`});
		}
		isLost ||= beyondReading.test(token);
		if (!/^([\s;&|()]|\\\n)$/.test(token)) {
			word += token;
			continue;
		}
		if (word && (words.length > 0 || !startsCommand.test(word))) words.push(word.replace(/['"]/g, ''));
		word = '';
		if (/^[\n;&|(]$/.test(token)) words = [];
	}
	const code = script.splice(uses);
	return args => {
		const env = uses.map(({name, read, before}) => {
			const text = asText(read(args));
			if (before) assertOperand(text, before);
			return [name, text];
		});
		return {file: 'sh', args: ['-c', code], env: Object.fromEntries(env)};
	};
}
