import {hasColour, style, widthOf, wrap} from '../style.ts';
import {lexBlocks} from './blocks.ts';
import {renderInline} from './inline.ts';

/** A line's block marks, and the text that they hold. */
type Block = {first: string; rest: string; text: string; paint?: (text: string) => string};

const mayBeBlock = /^([#>*+_-]|\d+[.)])/;
const deepestNesting = 8;

function blockOf(line: string, depth = 0): Block {
	const text = line.trimStart();
	const indent = ' '.repeat(Math.min(line.length - text.length, 24));
	const token = mayBeBlock.test(text) && depth < deepestNesting ? lexBlocks([text])[0] : undefined;
	const holding = (first: string, rest: string, content: string): Block => {
		const inner = blockOf(content, depth + 1);
		return {...inner, first: indent + first + inner.first, rest: indent + rest + inner.rest};
	};
	switch (token?.type) {
		case 'heading':
			if (!hasColour()) break;
			return {first: '', rest: '', text: token.text, paint: token.depth <= 2 ? style.strong.underline : style.strong};
		case 'hr':
			return {first: '', rest: '', text: '─'.repeat(12), paint: style.faint};
		case 'blockquote':
			return holding(style.faint('│ '), style.faint('│ '), token.text);
		case 'list': {
			const [item] = token.items;
			const bullet = token.ordered ? `${text.split(/\s/, 1)[0]} ` : '• ';
			const box = item?.task ? (item.checked ? '[x] ' : '[ ] ') : '';
			return holding(style.faint(bullet) + box, ' '.repeat(bullet.length + box.length), item?.text ?? '');
		}
	}
	return {first: indent, rest: indent, text};
}

/** One line of markdown that is neither code nor a table, as rows. */
export function renderProse(line: string, columns: number): string[] {
	const {first, rest, text, paint = plain => plain} = blockOf(line.replaceAll('\t', '    ').trimEnd());
	const rows = wrap(paint(renderInline(text)), Math.max(10, columns - widthOf(first)));
	return rows.map((row, index) => (index === 0 ? first : rest) + row);
}
