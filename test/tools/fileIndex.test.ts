import {expect, test} from 'vitest';
import {FileIndex} from '../../source/ui/composer/fileIndex.ts';
import {scratch} from '../support/scratch.ts';

test('what a query finds does not depend on the queries before it', async () => {
	const names = Array.from(
		{length: 400},
		(_, n) => `${['src', 'lib/Parse'][n % 2]}/${['parser', 'print', 'spare'][n % 3]}${n}.ts`,
	);
	const {project} = scratch(Object.fromEntries([...names, 'very/far/down/the/tree/prize.md'].map(name => [name, ''])));
	const typedInto = await FileIndex.of(project);
	for (const query of ['p', 'pr', 'pri', 'priz', 'pri', 'prin', 'prinq', 'prin', 'prin', 'PRS', 'prs39', '', 'lib/'])
		expect(typedInto.find(query, 30), query).toEqual((await FileIndex.of(project)).find(query, 30));
	expect(['p', 'pz'].map(query => typedInto.find(query, 30)).at(-1)).toEqual(['very/far/down/the/tree/prize.md']);
});
