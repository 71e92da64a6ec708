import {mkdirSync, writeFileSync} from 'node:fs';
import path from 'node:path';
import type {ChatEvent} from '../../source/base/events.ts';
import {conversationsFolder, formatVersion} from '../../source/conversations/format.ts';
import type {Folder} from '../../test/harness/folder.ts';

const words =
	`account batch buffer cache client config cursor draft event field filter format graph handle index invoice
layout ledger member order parser payment queue record report route schema session signal stream token widget`.split(
		/\s/,
	);

export const times = <T>(length: number, make: (index: number) => T): T[] =>
	Array.from({length}, (_, index) => make(index));

/** Text, code and projects that are the same for the same seed. */
export class Inputs {
	#state: number;

	constructor(seed: number) {
		this.#state = seed;
	}

	below(limit: number): number {
		this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
		return Math.floor((this.#state / 2 ** 32) * limit);
	}

	word = (): string => words[this.below(words.length)] ?? '';

	sentence = (): string => `${times(6 + this.below(12), this.word).join(' ')}.`;

	/** A line of TypeScript, about 60 characters long, which its number makes unique. */
	line = (index: number): string =>
		`export const ${this.word()}${index} = ${this.word()}.${this.word()}("${this.word()}", ${this.below(1e6)});\n`;

	code = (lines: number): string => times(lines, this.line).join('');

	/** Fills a project with files, twenty to a folder on average, and gives their names. */
	project({project}: Folder, files: number, linesEach: number): string[] {
		const folders = times(files / 20, index => `${this.word()}/${this.word()}/${this.word()}${index}`);
		for (const folder of folders) mkdirSync(path.join(project, folder), {recursive: true});
		return times(files, index => {
			const file = `${folders[this.below(folders.length)]}/${this.word()}-${this.word()}${index}.ts`;
			writeFileSync(path.join(project, file), this.code(linesEach));
			return file;
		});
	}

	/** Saves a conversation of four messages a turn. Its last answer ends with `ending`. */
	conversation({project, home, write}: Folder, messages: number, ending: string): void {
		const turns = times(messages / 4, (turn): ChatEvent[] => {
			const [id, name, file] = [`call${turn}`, 'read_file', `${this.word()}.ts`];
			const answer = `${times(4, this.sentence).join(' ')}\n\n${turn === messages / 4 - 1 ? ending : ''}`;
			const result = {callId: id, name, title: `Read ${file}`, status: 'done', text: this.code(30)} as const;
			return [
				{type: 'turn_start', id: `turn${turn}`},
				{type: 'user', message: {role: 'user', text: this.sentence()}},
				{
					type: 'answer',
					message: {role: 'assistant', text: '', calls: [{id, name, arguments: JSON.stringify({file})}]},
				},
				{type: 'tool_result', message: {role: 'tool', ...result}},
				{type: 'answer', message: {role: 'assistant', text: answer, calls: []}},
				{type: 'turn_end', outcome: 'done'},
			];
		});
		const header = {version: formatVersion, project, started: new Date(0).toISOString(), overview: ''};
		write(
			`${conversationsFolder(`${home}/.local/share/inkling`, project)}/generated.jsonl`,
			[header, ...turns.flat()].map(line => `${JSON.stringify(line)}\n`).join(''),
		);
	}
}
