import type {FileIndex} from '../../workspace/fileIndex.ts';
import type {Item} from '../dialogs/list.ts';
import type {Buffer} from './buffer.ts';

/** Choosing an item puts its `text` in place of what lies between `start` and the cursor. */
export type Menu = {kind: 'command' | 'file'; start: number; items: Array<Item & {text: string}>};

const mostFiles = 30;

export type Sources = {commands(): Array<{name: string; description: string}>; files(): FileIndex | undefined};

export function menuFor({text, cursor}: Buffer, sources: Sources): Menu | undefined {
	if (/^\/[\w:-]*$/.test(text) && cursor === text.length) {
		const typed = text.slice(1).toLowerCase();
		const rank = (name: string) => (name === typed ? -1 : name.indexOf(typed));
		const commands = sources.commands().filter(({name}) => name.includes(typed));
		commands.sort((one, other) => rank(one.name) - rank(other.name));
		return {
			kind: 'command',
			start: 0,
			items: commands.map(({name, description}) => ({label: `/${name}`, detail: description, text: `/${name} `})),
		};
	}
	const query = /(?:^|\s)@([^\s:"]*)$/.exec(text.slice(Math.max(0, cursor - 200), cursor))?.[1];
	if (query === undefined) return undefined;
	const items = (sources.files()?.find(query, mostFiles) ?? []).map(file => ({
		label: file,
		text: /\s/.test(file) ? `@"${file}" ` : `@${file} `,
	}));
	return {kind: 'file', start: cursor - query.length - 1, items};
}
