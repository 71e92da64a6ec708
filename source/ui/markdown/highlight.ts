import {common, createLowlight} from 'lowlight';
import {hasColour, style} from '../style.ts';

type Node = ReturnType<ReturnType<typeof createLowlight>['highlight']>['children'][number];
type Paint = (text: string) => string;

const maxLineLength = 1000;

const paints: Record<string, Paint> = {
	...Object.fromEntries(['keyword', 'selector-tag', 'name', 'meta', 'section'].map(kind => [kind, style.notable])),
	...Object.fromEntries(['string', 'regexp', 'addition'].map(kind => [kind, style.good])),
	...Object.fromEntries(
		['number', 'literal', 'type', 'built_in', 'attr', 'attribute'].map(kind => [kind, style.accent]),
	),
	comment: style.faint,
	deletion: style.bad,
};

let lowlight: ReturnType<typeof createLowlight> | undefined;

function* piecesOf(nodes: Node[], kind = ''): Generator<{text: string; kind: string}> {
	for (const node of nodes) {
		if (node.type === 'text') yield {text: node.value, kind};
		if (node.type !== 'element') continue;
		const own = String(node.properties.className).replace(/^hljs-|,.*/g, '');
		yield* piecesOf(node.children, kind === 'comment' ? kind : own);
	}
}

/** Colours the lines of one code block as they come, in time that does not grow with the block. */
export function highlighter(language: string): Paint {
	if (!language || !hasColour()) return line => line;
	lowlight ??= createLowlight(common);
	const engine = lowlight;
	if (!engine.registered(language)) return line => line;
	// The line that opened a comment or string which is still open. It is all the context that a line needs.
	let opener = '';
	return line => {
		if (line.length > maxLineLength || !line.trim()) return line;
		const mayStayOpen = opener !== '' || /\/\*|`|"""|'''|<!--/.test(line);
		let [position, painted, lastKind] = [-opener.length, '', ''];
		for (const {text, kind} of piecesOf(
			engine.highlight(language, opener + line + (mayStayOpen ? '\nx' : '')).children,
		)) {
			const part = text.slice(Math.max(0, -position), Math.max(0, line.length - position));
			painted += part && (paints[kind]?.(part) ?? part);
			position += text.length;
			lastKind = kind;
		}
		const isOpen = mayStayOpen && (lastKind === 'comment' || lastKind === 'string');
		opener = isOpen ? opener || `${line}\n` : '';
		return painted;
	};
}
