import {statSync} from 'node:fs';
import * as z from 'zod/mini';
import {diffDisplay} from '../source/files/diff.ts';
import {assertNoElision, newSyntaxError} from '../source/files/edit/checks.ts';
import {type Location, labelOf} from '../source/files/location.ts';
import {saveFile} from '../source/files/save.ts';
import {encodingOf, linesOf, parseTextFile, readTextFile, type TextFile} from '../source/files/textFile.ts';
import {
	createNamedTool,
	type ToolContext,
	type ToolDefinition,
	type ToolOutput,
	toolOutput,
} from '../source/toolkit/tool.ts';
import type {Workspace} from '../source/toolkit/workspace.ts';

export const filePath = z.string().check(z.refine(file => file.trim() !== '', 'the path is empty'));

/** `isOffLimits`: reading it needs permission, so no message may quote it. */
type Target = {location: Location; before: TextFile | undefined; workspace: Workspace; isOffLimits: boolean};

type ChangeToolOptions<Args> = {
	name: string;
	description: string;
	verb: string;
	parameters: z.ZodMiniType<Args>;
	/** Whether the model has supplied the whole new file. */
	whole: boolean;
	/** The file's new bytes. Throws to refuse. */
	plan(args: Args, target: Target): Buffer;
};

/** A tool that changes one file. The preview and the change come from one plan, so they cannot differ. */
export function createChangeTool<Args extends {file: string}>({
	verb,
	whole,
	plan,
	...spec
}: ChangeToolOptions<Args>): ToolDefinition<Args, ToolOutput> {
	function prepare(args: Args, {workspace, isOffLimits}: ToolContext) {
		if (args.file.endsWith('/'))
			throw new Error(`${args.file} names a folder. Folders are made along with the files in them.`);
		const location = workspace.locate(args.file);
		const before = readTextFile(location);
		if (before && !(statSync(location.real).mode & 0o222)) throw new Error(`${location.label} is read-only.`);
		const bytes = plan(args, {
			location,
			before,
			workspace,
			isOffLimits: [location.named, location.real].some(file => isOffLimits?.(file)),
		});
		const after = encodingOf(bytes) && parseTextFile(bytes, location.label);
		const [oldLines, newLines] = [linesOf(before), linesOf(after)];
		const [oldText, newText] = [oldLines.join(''), newLines.join('')];
		const display = diffDisplay(location.label, oldLines, newLines);
		workspace.secrets.assertNoMask(after ? newText : bytes.toString(), oldText);
		assertNoElision(display, oldLines, newLines);
		return {location, before, bytes, display, oldText, newText};
	}

	return createNamedTool({
		...spec,
		effects: ({file}) => [{kind: 'write', path: file}],
		title: ({file}, workspace) => `${verb} ${workspace.locate(file).label}`,
		preview: (args, context) => prepare(args, context).display,
		async execute(args, context) {
			const {workspace} = context;
			const {location, before, bytes, display, oldText, newText} = prepare(args, context);
			if (before?.bytes.equals(bytes)) {
				return toolOutput({
					text: `${location.label} already reads that way.`,
					display: {kind: 'summary', text: 'no change'},
				});
			}
			saveFile(location.real, bytes);
			const saw = workspace.readState.wrote(location.real, whole);
			const syntaxError = await newSyntaxError(location.label, oldText, newText);
			const warning = syntaxError ? ` It now has a syntax error, at ${syntaxError}. Fix that next.` : '';
			return toolOutput({
				text: `${before ? 'Changed' : 'Created'} ${location.label} (+${display.added} -${display.removed} lines).${warning}`,
				display,
				changed: [labelOf(workspace.project, location.real)],
				saw,
			});
		},
	});
}
