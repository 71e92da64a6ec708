import {execFile} from 'node:child_process';
import path from 'node:path';
import {promisify} from 'node:util';
import fs from 'fs-extra';
import {Lexer} from 'marked';
import {expect, test} from 'vitest';
import {setUp} from './support/cli.ts';

const blocksOf = page => Lexer.lex(fs.readFileSync(`docs/${page}`, 'utf8')).filter(token => token.type === 'code');

test.each(['tools.md', 'library.md'])('the TypeScript in %s compiles, and prints what its comments say', async page => {
	const {project, env, write, at} = await setUp(Array(5).fill('Hello.'), {'package.json': '{"type": "module"}'});
	fs.ensureSymlinkSync(process.cwd(), at('node_modules/inkling'));
	for (const name of ['zod', '@types'])
		fs.ensureSymlinkSync(path.resolve('node_modules', name), at(`node_modules/${name}`));
	const node = async (...args) =>
		(
			await promisify(execFile)(process.execPath, args, {cwd: project, env}).catch(error =>
				expect.fail(error.stdout + error.stderr),
			)
		).stdout;
	const examples = blocksOf(page).filter(block => block.lang === 'ts');
	for (const [index, {text}] of examples.entries()) write(`example${index}.ts`, text);
	write(
		'tsconfig.json',
		JSON.stringify({compilerOptions: {strict: true, target: 'es2022', module: 'nodenext', types: ['node']}}),
	);
	await node(path.resolve('node_modules/typescript/bin/tsc'));
	expect(examples).not.toHaveLength(0);
	for (const [index, {text}] of examples.entries()) {
		const promised = [...text.matchAll(/console\.log.*\/\/ (.*)/g)].map(([, output]) => `${output}\n`).join('');
		expect(await node(`example${index}.js`)).toBe(promised);
	}
});
