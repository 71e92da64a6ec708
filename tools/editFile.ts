import * as z from 'zod/mini';
import {nearestLines, replaceText} from '../source/files/edit/replaceText.ts';
import {withUnits} from '../source/files/textFile.ts';
import {createChangeTool, filePath} from './change.ts';

export const editFile = createChangeTool({
	name: 'edit_file',
	description: 'Replace old_text, which must occur once unless all is set.',
	verb: 'Edit',
	parameters: z.object({file: filePath, old_text: z.string(), new_text: z.string(), all: z.optional(z.boolean())}),
	whole: false,
	plan({old_text: oldText, new_text: newText, all = false}, {location, before, workspace, isOffLimits}) {
		if (!before) throw new Error(`${location.label} does not exist. Make it with create_file.`);
		workspace.readState.assertCurrent(location);
		// Masked before the lines are shortened, which could cut a secret in two.
		const advise: typeof nearestLines = (lines, ...rest) =>
			isOffLimits
				? 'Read the file first.'
				: nearestLines(workspace.secrets.mask(lines.join('\n')).split('\n'), ...rest);
		if (oldText) return replaceText(before, oldText, newText, all, advise);
		if (before.length > 0)
			throw new Error(
				'old_text is empty. To add text, quote a line next to its place, and repeat that line in new_text.',
			);
		return withUnits(before, before.encoding.encode(newText));
	},
});
