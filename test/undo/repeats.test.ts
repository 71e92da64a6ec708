import fs from 'fs-extra';
import {expect, test} from 'vitest';
import {Blobs} from '../../source/undo/blobs.ts';
import {planReversal} from '../../source/undo/plan.ts';
import {scratch} from '../support/scratch.ts';

const none = {kind: 'none'};
const folder = {kind: 'folder', mode: 0o750};
const link = {kind: 'link', target: 'elsewhere'};

// An undo was killed while the path was empty and then run again. A redo was killed after it had made the path.
test.each([
	['a folder', folder, link, path => fs.mkdirSync(path, 0o750), []],
	['a folder that lacks its mode', folder, link, path => fs.mkdirSync(path, 0o700), [folder]],
	['a link', link, folder, path => fs.symlinkSync('elsewhere', path), []],
])('a second redo finds no conflict in %s that the first one made', (_, wanted, undone, make, left) => {
	const {project, home, at} = scratch({});
	const path = at('p');
	make(path);
	const changes = [wanted, none].map(before => ({path, before, after: undone}));
	const plan = planReversal(changes, {project, blobs: new Blobs(home, 'blobs'), attempted: []});
	expect([...plan.conflicts]).toEqual([]);
	expect(plan.changes.map(change => change.after)).toEqual(left);
});
