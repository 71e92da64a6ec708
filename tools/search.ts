import {existsSync} from 'node:fs';
import path from 'node:path';
import picomatch from 'picomatch';
import * as z from 'zod/mini';
import {withSlashes} from '../source/base/paths.ts';
import {count, oneLine} from '../source/base/text.ts';
import {ripgrep} from '../source/exec/ripgrep.ts';
import {labelOf} from '../source/files/location.ts';
import {createNamedTool, toolOutput} from '../source/toolkit/tool.ts';

const maxResults = 200;
const matchFlags = [
	'--line-number',
	'--with-filename',
	'--no-heading',
	'--crlf',
	'--max-columns=300',
	'--max-columns-preview',
];

const beforeCut = /^.*(?= \[\.\.\. [^[]*\]$)/s;

/** ripgrep's own `--glob` would bring ignored files back, so it narrows by name only, and the rest is done here. */
function narrowing(glob: string | undefined): string[] {
	const name = /(?:^|\/)(\*\.[\w.]+)$/.exec(glob ?? '')?.[1];
	return name && !glob?.startsWith('!') ? ['--type-add', `wanted:${name}`, '--type', 'wanted'] : [];
}

export const search = createNamedTool({
	name: 'search',
	description: 'Find lines by regex pattern. With no pattern, list files.',
	parameters: z.object({pattern: z.optional(z.string()), glob: z.optional(z.string()), path: z.optional(z.string())}),
	readOnly: true,
	effects: args => [{kind: 'read', path: args.path || '.'}],
	title: args => `Search ${oneLine([args.pattern, args.glob, args.path].filter(Boolean).join(' in '), 100) || 'files'}`,
	async execute({pattern, glob, path: given}, {workspace, signal, limit, isOffLimits}) {
		const {real: root, label} = workspace.locate(given || '.');
		if (!existsSync(root)) throw new Error(`${label} does not exist.`);
		const matches = glob ? picomatch(glob, {dot: true, basename: !glob.includes('/')}) : undefined;
		const found: Array<{name: string; rest: string}> = [];
		let [room, withheld] = [limit - 200, false];
		const args = pattern ? [...matchFlags, '--engine=auto', '--regexp', pattern] : ['--files'];
		const isComplete = await ripgrep([...args, ...narrowing(glob), '--null', '--', root], {
			cwd: workspace.project,
			signal,
			separator: pattern ? '\n' : '\0',
			onRecord(record) {
				const cut = pattern ? record.indexOf('\0') : record.length;
				// A note on a binary file, or a name with a line break in it.
				if (cut === -1 || !record.startsWith(root)) return true;
				const file = record.slice(0, cut);
				const name = labelOf(workspace.project, file);
				if (matches && !matches(name) && !matches(withSlashes(path.relative(root, file)))) return true;
				if (pattern && file !== root && isOffLimits?.(file)) {
					withheld = true;
					return true;
				}
				const line = record.slice(cut + 1).replace(/\r$/, '');
				const rest = pattern ? `:${line.replace(beforeCut, start => workspace.secrets.maskCut(start))}` : '';
				room -= name.length + rest.length + 1;
				return room >= 0 && found.length < maxResults && found.push({name, rest}) > 0;
			},
		});
		const lines = found
			.sort((one, other) => (one.name < other.name ? -1 : Number(one.name > other.name)))
			.map(({name, rest}) => name + rest);
		if (lines.length === 0) lines.push('Nothing found.');
		if (!isComplete) lines.push('[There may be more. Narrow the pattern, glob or path.]');
		if (withheld) lines.push('[Files that need permission to read were left out.]');
		const summary = count(found.length, pattern ? 'line' : 'file') + (isComplete ? '' : ' and more');
		const files = new Set(pattern ? found.map(({name}) => path.resolve(workspace.project, name)) : []);
		const quoted = [...files].flatMap(file => workspace.readState.glimpsed(file) ?? []);
		return toolOutput({
			text: lines.join('\n'),
			display: {kind: 'summary', text: summary},
			...(quoted.length > 0 && {quoted}),
		});
	},
});
