import path from 'node:path';
import fs from 'fs-extra';
import {marked} from 'marked';
import {expect, test} from 'vitest';

const pages = ['.', 'docs'].flatMap(folder =>
	fs
		.readdirSync(folder)
		.filter(name => name.endsWith('.md'))
		.map(name => path.join(folder, name)),
);

function tokensOf(page, type) {
	const found = [];
	marked.walkTokens(marked.lexer(fs.readFileSync(page, 'utf8')), token => void found.push(token));
	return found.filter(token => token.type === type);
}

/** The anchor that GitHub gives a heading. */
const anchorOf = ({text}) =>
	text
		.toLowerCase()
		.replace(/[^\p{L}\p{N}_ -]/gu, '')
		.replaceAll(' ', '-');

const linksOf = page =>
	[...tokensOf(page, 'link'), ...tokensOf(page, 'image')]
		.filter(({href}) => !URL.canParse(href))
		.map(({href}) => {
			const [file, anchor] = href.split('#');
			return {href, anchor, target: file ? path.join(path.dirname(page), file) : page};
		});

const leadsSomewhere = ({target, anchor}) =>
	fs.existsSync(target) && (!anchor || tokensOf(target, 'heading').map(anchorOf).includes(anchor));

test.each(pages)('every link in %s leads to a file, and to a heading that it has', page => {
	expect(linksOf(page).filter(link => !leadsSomewhere(link))).toEqual([]);
});

test('the README links to every page of the manual', () => {
	const linked = linksOf('README.md').map(({target}) => target);
	expect(pages.filter(page => page.startsWith('docs') && !linked.includes(page))).toEqual([]);
});
