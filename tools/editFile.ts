import * as z from 'zod/mini';
import {masksIn} from '../source/files/edit/checks.ts';
import {nearestLines, replaceText} from '../source/files/edit/replaceText.ts';
import {holdsMask} from '../source/files/secrets.ts';
import {plainText, type TextFile, withUnits} from '../source/files/textFile.ts';
import {createChangeTool, filePath, type Target} from './change.ts';

/** A mask in `old_text` stands for the secret at that place, which the edit then takes out. */
function unmasked(oldText: string, file: TextFile, {workspace: {secrets}, isOffLimits}: Target): string {
	if (!holdsMask(oldText)) return oldText;
	const real = isOffLimits ? undefined : secrets.unmaskQuotation(oldText.replaceAll('\r\n', '\n'), plainText(file));
	if (real === undefined) secrets.assertNoMask(oldText, masksIn(file));
	return real ?? oldText;
}

export const editFile = createChangeTool({
	name: 'edit_file',
	description: 'Replace old_text, which must occur once unless all is set.',
	verb: 'Edit',
	parameters: z.object({file: filePath, old_text: z.string(), new_text: z.string(), all: z.optional(z.boolean())}),
	whole: false,
	storedText: ({file, new_text: newText}) => `${file}\n${newText}`,
	plan({old_text: oldText, new_text: newText, all = false}, target) {
		const {location, before, workspace, isOffLimits} = target;
		if (!before) throw new Error(`${location.label} does not exist. Make it with create_file.`);
		workspace.readState.assertCurrent(location);
		// Masked before the lines are shortened, which could cut a secret in two.
		const advise: typeof nearestLines = (lines, ...rest) =>
			isOffLimits
				? 'Read the file first.'
				: nearestLines(workspace.secrets.mask(lines.join('\n')).split('\n'), ...rest);
		if (oldText) return replaceText(before, unmasked(oldText, before, target), newText, all, advise);
		if (before.length > 0)
			throw new Error(
				'old_text is empty. To add text, quote a line next to its place, and repeat that line in new_text.',
			);
		return withUnits(before, before.encoding.encode(newText));
	},
});
