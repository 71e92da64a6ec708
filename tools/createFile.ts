import * as z from 'zod/mini';
import {plainText} from '../source/files/textFile.ts';
import {createChangeTool, filePath} from './change.ts';

export const createFile = createChangeTool({
	name: 'create_file',
	description: 'Create a new file.',
	verb: 'Create',
	parameters: z.object({file: filePath, content: z.string()}),
	whole: true,
	plan({content}, {location, before}) {
		const bytes = Buffer.from(content);
		if (!before) return bytes;
		// Line ends aside, text is never much shorter than its bytes. So a large file is not decoded.
		const readsAlike = before.length <= 2 * bytes.length && plainText(before) === content;
		if (readsAlike || before.bytes.equals(bytes)) return before.bytes;
		throw new Error(`${location.label} already exists. Change it with edit_file, or replace it with write_file.`);
	},
});
