import {commandLine, shellWord} from '../../base/text.ts';

const placeholder = /\$ARGUMENTS(?:\[(\d+)\])?(?!\w)|\$(\d)(?!\w|[.,]\d)|\$\{(CLAUDE_\w+)\}/g;

const wordsOf = (text: string) =>
	Array.from(
		text.matchAll(/"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g),
		([bare, double, single]) => double ?? single ?? bare,
	);

/** The quote that is open at the end of a piece of shell, if any. */
const openQuote = (shell: string) => /['"]/.exec(shell.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"]).*/gs, '$1'))?.[0];

/** Fills in the `$ARGUMENTS`, `$1` and `${CLAUDE_…}` of one body. */
export class Placeholders {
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
		return this.#fill(text, value => value);
	}

	/** What the user typed stays data, whichever quotes the placeholder stands in. */
	inCommand(command: string): string {
		return this.#fill(command, (value, words, offset) => {
			const quote = openQuote(command.slice(0, offset));
			if (quote === '"') return value.replace(/["$`\\]/g, '\\$&');
			if (quote === "'") return shellWord(value).slice(1, -1);
			return commandLine(words);
		});
	}

	#fill(text: string, write: (value: string, words: string[], offset: number) => string): string {
		const words = wordsOf(this.#argument);
		return text.replace(placeholder, (whole, index?: string, position?: string, variable?: string, offset = 0) => {
			if (whole === '$ARGUMENTS') return write(this.#argument, words, offset);
			const value = variable ? this.#variables[variable] : words[Number(index ?? Number(position) - this.#first)];
			return value === undefined ? whole : write(value, [value], offset);
		});
	}
}
