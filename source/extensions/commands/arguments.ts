import {commandLine, oneLine, shellWord} from '../../base/text.ts';
import {hazards, type ShellContext, type Span, withShellContexts} from '../../permissions/shell/placeholders.ts';

const placeholder = /\$ARGUMENTS(?:\[(\d+)\])?(?!\w)|\$(\d)(?!\w|[.,]\d)|\$\{(CLAUDE_\w+)\}/g;

/** A placeholder that has a value. `isTyped` unless the value is one of Inkling's variables. */
type Substitution = Span & {value: string; words: string[]; isTyped: boolean};

const plainWord = /^[\p{L}\p{N}_./:@-]+$/u;

const splitWords = (text: string) =>
	Array.from(
		text.matchAll(/"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g),
		([bare, double, single]) => double ?? single ?? bare,
	);

function substitute<Each extends Span>(text: string, spans: Each[], write: (span: Each) => string): string {
	return spans.reduceRight((result, span) => result.slice(0, span.start) + write(span) + result.slice(span.end), text);
}

/** The value as it must be written at its place in `command` to stay data. Throws where nothing would keep it so. */
function quoted(command: string, use: Substitution & ShellContext): string {
	const {start, end, value, words, hazard, quote, runner} = use;
	const refusal = (where: string, allowed = 'letters, digits and _ . / : @ -') =>
		new Error(
			`${command.slice(start, end)} stands ${where} in \`${oneLine(command)}\`, where quoting cannot keep it data; give it only ${allowed}, or move it.`,
		);
	if (hazard === 'arithmetic' && !/^-?\d+$/.test(value)) throw refusal(hazards[hazard], 'a whole number');
	if (hazard && !plainWord.test(value)) throw refusal(hazards[hazard]);
	if (hazard) return value;
	if (quote === '#') return command.slice(start, end);
	// An interpreter that is handed the value whole is meant to run it.
	const isInCode = runner === 'evaluator' || (runner === 'interpreter' && !(use.startsWord && use.endsWord));
	if (isInCode && use.isTyped && !value.split(' ').every(word => !word || plainWord.test(word)))
		throw refusal('in code that another program reads');
	if (quote === "'") return shellWord(value).slice(1, -1);
	if (quote === "$'") return value.replace(/['\\]/g, '\\$&');
	// The empty quotes keep it from lengthening the name of a variable just before it.
	if (quote === '"') return (/\$\w*$/.test(command.slice(0, start)) ? '""' : '') + value.replace(/["$`\\]/g, '\\$&');
	if (!use.takesWords) return shellWord(words.join(' '));
	// Elsewhere even a plain word could be syntax: a keyword, an assignment, or the 2 of `2>`.
	const standsAlone = use.startsWord && runner !== 'shell' && /^[\s;&|)]?$/.test(command.charAt(end));
	return standsAlone ? commandLine(words) : words.map(shellWord).join(' ') || (use.endsWord ? '' : "''");
}

/** Fills in the `$ARGUMENTS`, `$1` and `${CLAUDE_…}` of one body. */
export class CommandArguments {
	readonly takesArguments: boolean;
	readonly #argument: string;
	readonly #variables: Record<string, string>;
	/** Some assistants count from `$0` and others from `$1`, so the body has to show which it means. */
	readonly #first: number;

	constructor(body: string, argument: string, variables: Record<string, string>) {
		const found = [...body.matchAll(placeholder)];
		this.takesArguments = found.some(([, , , variable]) => !variable);
		this.#first = found.some(([whole]) => whole === '$0') ? 0 : 1;
		this.#argument = argument;
		this.#variables = variables;
	}

	inText(text: string): string {
		return substitute(text, this.#substitutions(text), ({value}) => value);
	}

	/** What the user typed stays data, wherever the placeholder stands, or else this rejects. */
	async inCommand(command: string): Promise<string> {
		const uses = await withShellContexts(command, this.#substitutions(command));
		return substitute(command, uses, use => quoted(command, use));
	}

	#substitutions(text: string): Substitution[] {
		const words = splitWords(this.#argument);
		return [...text.matchAll(placeholder)].flatMap(({0: whole, 1: index, 2: position, 3: variable, index: start}) => {
			const use = {start, end: start + whole.length, isTyped: !variable};
			if (whole === '$ARGUMENTS') return {...use, value: this.#argument, words};
			const value = variable ? this.#variables[variable] : words[Number(index ?? Number(position) - this.#first)];
			return value === undefined ? [] : {...use, value, words: [value]};
		});
	}
}
