import * as z from 'zod/mini';
import {Rewriter} from '../source/files/edit/rewriter.ts';
import {createChangeTool, filePath} from './change.ts';

export const writeFile = createChangeTool({
	name: 'write_file',
	description: "Replace a file's whole content.",
	verb: 'Write',
	parameters: z.object({file: filePath, content: z.string()}),
	whole: true,
	plan({content}, {location, before, workspace, isOffLimits}) {
		if (!before) return Buffer.from(content);
		workspace.readState.assertCurrent(location);
		if (before.length > 0) workspace.readState.assertReplaceable(location, {isOffLimits});
		const text = before.encoding.bom.length > 0 ? content.replace(/^\ufeff/, '') : content;
		const rewriter = new Rewriter(before);
		const everything = {start: 0, end: before.length};
		// The model is never shown a CRLF, so one that it writes is meant.
		if (text.includes('\r\n')) rewriter.replace(everything, text);
		else rewriter.rewrite(everything, text);
		return rewriter.finish();
	},
});
