import {expect, test} from 'vitest';
import {narrator} from '../../source/base/describe.ts';

test('progress gets a line for each tenth, and starts again with each label', () => {
	const lines = [];
	const listener = narrator(line => lines.push(line));
	for (let done = 0; done <= 1000; done++) listener({type: 'progress', label: 'Downloading', done, total: 1000});
	listener({type: 'progress', label: 'Verifying', done: 0, total: 0});
	expect(lines).toEqual([...Array.from({length: 11}, (_, step) => `Downloading: ${step * 10}%`), 'Verifying: 100%']);
});
