import * as z from 'zod/mini';
import {encodeNew, rewriteSpan, withUnits} from '../source/files/textFile.ts';
import {createChangeTool, filePath} from './change.ts';

export const writeFile = createChangeTool({
	name: 'write_file',
	description: "Replace a file's whole content.",
	verb: 'Write',
	parameters: z.object({file: filePath, content: z.string()}),
	whole: true,
	plan({content}, {location, before, workspace}) {
		if (!before) return Buffer.from(content);
		workspace.readState.assertCurrent(location);
		workspace.readState.assertWhole(location);
		const text = before.encoding.bom.length > 0 ? content.replace(/^\ufeff/, '') : content;
		// The model is never shown a CRLF, so one that it writes is meant.
		const units = text.includes('\r\n') ? encodeNew(before, text) : rewriteSpan(before, 0, before.units.length, text);
		return withUnits(before, units);
	},
});
