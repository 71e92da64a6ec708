import {readFileSync, realpathSync, statSync} from 'node:fs';
import {unlessFailing} from '../source/base/errors.ts';
import type {FileRead} from '../source/base/messages.ts';
import {withoutColour} from '../source/base/text.ts';
import {resolvePath} from '../source/files/location.ts';
import {parseTextFile, plainLines} from '../source/files/textFile.ts';
import type {ToolContext} from '../source/toolkit/tool.ts';

type FinishedCommand = {command: string; output: string; startedAt: number};

/** A larger file is not compared with the output. */
const maxComparedSize = 2 ** 20;
const maxMentions = 200;

/** How programs say which file some lines are from: grep and compilers, their context lines, `head`, and diffs. */
const headings = [/^([^:\n]{1,300}):./gm, /^(\S{1,300}?)-\d+-/gm, /^==> (.+) <==$/gm, /^\+\+\+ (?:b\/)?([^\t\n]+)/gm];
const lineNumber = /^\s*\d+[:\s-]/;

/** Whether the output has all of a file's lines in a row, with or without a number or a name before each. */
function hasAll(output: string[], lines: string[]): boolean {
	// The next file's text follows directly on a last line that has no line break.
	const fits = (shown: string | undefined, line: string, index: number) =>
		index === lines.length - 1 ? shown?.includes(line) : shown?.endsWith(line);
	for (let first = 0; first + lines.length <= output.length; first++)
		if (lines.every((line, index) => fits(output[first + index], line, index))) return true;
	return false;
}

/** The regular files that these names stand for, from any of the folders. */
function filesNamed(names: Iterable<string>, folders: Set<string>, home: string): string[] {
	return [...new Set(names)].flatMap(name =>
		[...folders].flatMap(folder => {
			const file = resolvePath(folder, home, name);
			return (
				unlessFailing(() => (statSync(file, {throwIfNoEntry: false})?.isFile() ? realpathSync.native(file) : [])) ?? []
			);
		}),
	);
}

/**
 * Tells the read state which files a command has shown the model. Whether it saw all of one is told from the output,
 * not from the program, so no flag, pipe or cut can pass a part off as the whole.
 */
export function noteQuotedFiles(
	{command, output, startedAt}: FinishedCommand,
	context: ToolContext,
): FileRead[] | undefined {
	const {workspace, accesses = []} = context;
	const {project, home, readState, secrets} = workspace;
	const text = withoutColour(output).replaceAll('\r\n', '\n');
	if (!text.trim()) return undefined;
	const accessed = (...kinds: string[]) =>
		accesses.flatMap(({access, location}) => (kinds.includes(access) && unlessFailing(() => location.real)) || []);
	const isFolder = (file: string) => unlessFailing(() => statSync(file).isDirectory());
	const folders = new Set([project, ...accessed('list').filter(isFolder).slice(0, 8)]);
	const headed = headings.flatMap(heading => Array.from(text.matchAll(heading), ([, name = '']) => name));
	const read = new Set(filesNamed(accessed('read'), folders, home));
	// Words too, for what the grammar cannot follow, such as a script given to an interpreter. A loop's files are listed.
	const words = command.match(/[^\s'"`;|&<>()=,]+/g) ?? [];
	const mentioned = filesNamed(
		[...new Set([...accessed('mention'), ...words, ...accessed('list')])].slice(0, maxMentions),
		folders,
		home,
	);
	const outputLines = text.split('\n');
	const shownLines = new Set(outputLines.flatMap(line => [line.trim(), line.replace(lineNumber, '').trim()]));

	function compare(file: string): FileRead | undefined {
		const {size, ctimeMs} = statSync(file);
		// Even in UTF-16 with CRLF, a character of output stands for no more than four bytes.
		const mayBeWhole = size <= 4 * text.length + 4;
		if (size > maxComparedSize || (read.has(file) && !mayBeWhole)) return readState.glimpsed(file);
		const content = parseTextFile(readFileSync(file), file);
		// The output is masked, so the file is compared as the model would be shown it.
		const plain = plainLines(content, content.units).join('\n');
		const lines = plain ? secrets.mask(plain).split('\n') : [];
		// One that changed while the command ran may have been printed before that.
		const isSettled = Math.floor(ctimeMs) <= startedAt;
		const isQuoted = read.has(file) || lines.some(line => /\w/.test(line) && shownLines.has(line.trim()));
		if (!isQuoted) return undefined;
		return isSettled && hasAll(outputLines, lines) ? readState.sawWhole(file, content.bytes) : readState.glimpsed(file);
	}

	const quoted = [
		...[...new Set([...read, ...mentioned])].flatMap(file => unlessFailing(() => compare(file)) ?? []),
		...filesNamed(headed, folders, home).flatMap(file => readState.glimpsed(file) ?? []),
	];
	return quoted.length > 0 ? quoted : undefined;
}
