import {execFile} from 'node:child_process';
import {promisify} from 'node:util';
import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {PromptHistory} from '../../source/conversations/promptHistory.ts';
import {scratch} from '../support/scratch.ts';

const prompts = (name, count) => Array.from({length: count}, (_, index) => `${name} ${index}`);
const stored = texts => texts.map(text => `\n${JSON.stringify({version: 1, text})}`).join('');

test.each([1998, 1999, 2000, 10_000])('with %i prompts and one more, the last 2,000 are on disk', count => {
	const {project, read} = scratch({'prompts.history': stored(prompts('é', count))});
	new PromptHistory(project).add('new');
	expect(read('prompts.history')).toBe(stored([...prompts('é', count), 'new'].slice(-2000)));
	expect(fs.readdirSync(project)).toEqual(['prompts.history']);
});

test("instances that trim at once lose none of each other's prompts", async () => {
	const {project, at} = scratch({'prompts.history': stored(prompts('old', 2000))});
	const names = ['a', 'b', 'c'];
	const program = `
		import {readdirSync, writeFileSync} from 'node:fs';
		import {PromptHistory} from './source/conversations/promptHistory.ts';
		const [project, name] = process.argv.slice(1);
		writeFileSync(project + '/../home/' + name, '');
		while (readdirSync(project + '/../home').length < ${names.length});
		for (let index = 0; index < 50; index++) new PromptHistory(project).add(name + ' ' + index);`;
	const args = ['--import', 'tsx', '--input-type=module', '-e', program, project];
	await Promise.all(names.map(name => promisify(execFile)(process.execPath, [...args, name])));
	const list = new PromptHistory(project).list();
	expect(list).toHaveLength(2000);
	expect(list.slice(0, 150).sort()).toEqual(names.flatMap(name => prompts(name, 50)).sort());
	expect(fs.statSync(at('prompts.history')).mode & 0o777).toBe(0o600);
});
