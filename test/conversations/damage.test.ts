import path from 'node:path';
import fc from 'fast-check';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import * as z from 'zod/mini';
import {runTurn} from '../../source/assistant/turn.ts';
import {UsageError} from '../../source/base/errors.ts';
import {PromptHistory} from '../../source/conversations/promptHistory.ts';
import {splitFrontMatter} from '../../source/extensions/markdown/files.ts';
import {readConfig} from '../../source/settings/configFile.ts';
import {Transcript} from '../../source/ui/output/transcript.ts';
import {assistantIn} from '../support/assistant.ts';
import {setUp} from '../support/cli.ts';
import {mutationsOf} from '../support/mutations.ts';
import {scratch} from '../support/scratch.ts';
import {call} from '../support/server.ts';
import {undoable} from '../undo/support.ts';

const linesOf = file =>
	fs
		.readFileSync(file, 'utf8')
		.trim()
		.split('\n')
		.map(line => JSON.parse(line));
const writeLines = (file, lines) => fs.writeFileSync(file, lines.map(line => `${JSON.stringify(line)}\n`).join(''));
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), {maxLength: 14}).map(list => list.join(''));

test('a conversation with any field damaged can be shown and carried on', async () => {
	const folder = await setUp([call('write_file', {file: 'a', content: 'new'}), 'Done.'], {a: 'old'});
	const {assistant} = assistantIn(folder);
	await runTurn(assistant, 'change a');
	const {file, id} = assistant.history.conversation;
	const [header, ...events] = linesOf(file);
	const transcript = new Transcript({columns: 80, print() {}});
	await transcript.loadMarkdown();
	await fc.assert(
		fc.asyncProperty(mutationsOf(events), async damaged => {
			writeLines(file, [header, ...damaged]);
			transcript.replay(assistant.history.resume(id));
			folder.server.script.push('Again.');
			await runTurn(assistant, 'and now?');
			expect(assistant.chat.messages.at(-1).text).toBe('Again.');
			expect(assistant.history.usage.input).toBeGreaterThan(0);
		}),
		{seed: 1, numRuns: 150},
	);
});

test('stray entries beside the conversations, and a blank first line, hide none of them', async () => {
	const folder = await setUp(['Hello.']);
	const {assistant} = assistantIn(folder);
	await runTurn(assistant, 'hi');
	const {file, id} = assistant.history.conversation;
	fs.writeFileSync(file, `\ufeff\r\n${fs.readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`);
	fs.mkdirSync(path.join(file, '../folder.jsonl'));
	fs.symlinkSync('nowhere', path.join(file, '../link.jsonl'));
	expect([...assistant.history.list()]).toMatchObject([{id, title: 'hi'}]);
});

test('a journal with any field damaged is refused, or costs no file that was there before', async () => {
	const {turn, open, stored, sh, read} = undoable({a: 'a', b: 'b'});
	await turn('echo more >> a; mkdir d; ln -s a d/link');
	const {file} = stored().find(({file}) => file.endsWith('.jsonl'));
	const lines = linesOf(file);
	await fc.assert(
		fc.asyncProperty(mutationsOf(lines), async damaged => {
			sh('printf "amore\\n" > a; mkdir -p d; ln -sf a d/link');
			for (const each of stored()) if (each.file.endsWith('.jsonl')) fs.rmSync(each.file);
			writeLines(file, damaged);
			await open()
				.undo()
				.catch(error => expect(error.message).toMatch(/damaged/));
			expect([['a', 'amore\n'].includes(read('a')), read('b')]).toEqual([true, 'b']);
		}),
		{seed: 1, numRuns: 100},
	);
});

test('prompt history keeps every whole prompt, wherever a write was torn', () => {
	const {project, at} = scratch();
	const prompt = textOf('a', '\n', '\r', '"', '\\', '\ud83d', '😀', '\u2028', '\0').map(text => `>${text}`);
	fc.assert(
		fc.property(prompt, prompt, fc.integer({min: 1, max: 20}), (kept, torn, lost) => {
			fs.removeSync(at('prompts.history'));
			for (const text of [kept, torn]) new PromptHistory(project).add(text);
			fs.truncateSync(at('prompts.history'), fs.statSync(at('prompts.history')).size - lost);
			new PromptHistory(project).add('later');
			expect(new PromptHistory(project).list()).toEqual(['later', kept]);
		}),
		{seed: 1},
	);
});

function readSettings(text) {
	const {at} = scratch({'settings.json': text});
	return readConfig(at('settings.json'), z.unknown());
}

test.each([
	['{"permissions": {"deny": ["Bash"]},\n"permissions": {}}', 'line 2: "permissions" is given twice'],
	['{"hooks": {"__proto__": {"command": "x"}}}', 'line 1: "__proto__" cannot be a key'],
	['['.repeat(100_000), 'line 1: it nests more than 100 deep'],
])('settings that would be misread are refused: %#', (text, cause) => expect(() => readSettings(text)).toThrow(cause));

test('settings read as JSON does, with or without comments, and anything else names a line', () => {
	const {at, write} = scratch();
	const read = text => {
		write('settings.json', text);
		return readConfig(at('settings.json'), z.unknown());
	};
	fc.assert(
		fc.property(fc.json({maxDepth: 3}), fc.nat(), (json, cut) => {
			fc.pre(!json.includes('__proto__'));
			expect(read(`\ufeff// note\r\n${json} /* end */`)).toEqual(JSON.parse(json));
			const torn = `[${json}]`.slice(0, 1 + (cut % json.length));
			expect(() => read(torn)).toThrow(UsageError);
			expect(() => read(torn)).toThrow('line 1: ');
		}),
		{seed: 1},
	);
});

const valueIn = async source =>
	(await splitFrontMatter(`---\npaths:${source}\n---\nBody`, ['paths'])).fields.get('paths');

test('front matter takes unquoted globs, and deep nesting, as text', async () => {
	expect(await valueIn('\n  - *.ts\n  - src/**\n  - **/*.md')).toEqual(['*.ts', 'src/**', '**/*.md']);
	for (const mark of ['[', '{', '- ']) {
		const nested = mark.repeat(30_000);
		expect(await valueIn(`\n  ${nested}`)).toBe(nested.trim());
	}
});

test('any value in front matter reads as text, or as a list of texts', async () => {
	const source = textOf(
		'\n',
		'\n  ',
		'- ',
		' ',
		'a',
		'*',
		'&',
		'!',
		': ',
		'? ',
		'[',
		']',
		'{',
		'}',
		'"',
		"'",
		'|',
		'>',
		'#',
		'<<',
		'toString',
		'__proto__',
		'\ud83d',
	);
	await fc.assert(
		fc.asyncProperty(source, async text => {
			for (const item of [await valueIn(text)].flat()) expect(item).toBeTypeOf('string');
		}),
		{seed: 1, numRuns: 1000},
	);
});
