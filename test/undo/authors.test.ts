import {expect, test} from 'vitest';
import {undoable} from './support.ts';

const lines = 'one\ntwo\nthree\nfour\nfive\n';
const edit = (from, to) => `sed s/${from}/${to}/ f > ../t; cat ../t > f`;

/** Two instances in one project. The first has begun a command, which `finish` ends along with its turn. */
async function duringCommand(files) {
	const folder = undoable(files);
	const {checkpoints, open} = folder;
	checkpoints.beginTurn({id: 'first', label: ''});
	const release = await checkpoints.before('project');
	return {...folder, second: open(), finish: () => release().then(() => checkpoints.endTurn())};
}

test("another instance's edits during a command are not the turn's, even in the same file", async () => {
	const {checkpoints, second, sh, during, finish, read, exists} = await duringCommand({f: lines});
	sh(edit('one', 1));
	await during(['f', 'new/theirs'], `${edit('three', 3)}; mkdir new; touch new/theirs`, second);
	sh(`${edit('five', 5)}; touch mine`);
	expect(await finish()).toEqual(['f', 'mine']);
	await checkpoints.undo();
	expect([read('f'), exists('new/theirs'), exists('mine')]).toEqual([lines.replace('three', '3'), true, false]);
});

test('nor is an edit that the other has made but not yet recorded', async () => {
	const {second, at, write, finish} = await duringCommand({f: 'old'});
	const release = await second.before([at('f')]);
	write('f', 'theirs');
	expect([await finish(), await release()]).toEqual([[], ['f']]);
});

test('what changes while two commands run goes to one turn, whose undo needs a yes, and the other names it', async () => {
	const {checkpoints, second, sh, turn, finish, exists} = await duringCommand({});
	sh('touch early');
	expect((await turn('touch shared', second)).changed).toEqual(['shared']);
	expect(await finish()).toEqual(['early']);
	expect(await checkpoints.undo()).toMatchObject({removed: ['early'], notCovered: [{file: 'shared'}]});
	const question = await second.undo();
	expect([question.outcome, question.unattributed, exists('shared')]).toEqual(['unconfirmed', ['shared'], true]);
	expect((await second.undo({answer: {turns: [{id: 'another', label: ''}]}})).outcome).toBe('unconfirmed');
	expect((await second.undo({answer: question})).removed).toEqual(['shared']);
});

test('two instances that edit one file at once each record only their own edit', async () => {
	const {checkpoints, open, at, sh, during, read} = undoable({f: lines});
	const second = open();
	const release = await checkpoints.before([at('f')]);
	const waiting = during(['f'], edit('five', 5), second);
	await second.diffs();
	sh(edit('one', 1));
	await release();
	await waiting;
	await checkpoints.undo();
	expect(read('f')).toBe(lines.replace('five', '5'));
});

test('the latest turn is the one that changed files last', async () => {
	const {checkpoints, open, during, read} = undoable({f: 'start'});
	checkpoints.beginTurn({id: 'long', label: ''});
	await during(['g'], 'touch g');
	await during(['f'], 'printf short > f', open());
	await during(['f'], 'printf long > f');
	await checkpoints.endTurn();
	for (const expected of ['short', 'start'])
		expect([(await open().undo()).outcome, read('f')]).toEqual(['done', expected]);
});

test('only what a command changed, caches aside, needs an answer at a terminal', async () => {
	const {checkpoints, during} = undoable({f: 'old'});
	for (const [command, outcome] of [
		['mkdir __pycache__; touch __pycache__/f', 'done'],
		['touch made', 'unconfirmed'],
	]) {
		checkpoints.beginTurn({id: command, label: ''});
		await during(['f'], 'echo new > f');
		await during('project', command);
		await checkpoints.endTurn();
		expect(await checkpoints.undo({canAsk: true})).toMatchObject({
			outcome,
			unattributed: outcome === 'done' ? [] : ['made'],
		});
	}
});

test('a save that made a file tool fail is not taken back unasked', async () => {
	const {checkpoints, at, write} = undoable({f: 'old'});
	const release = await checkpoints.before([at('f')]);
	write('f', 'mine');
	await release({hasFailed: true});
	expect((await checkpoints.undo()).outcome).toBe('unconfirmed');
});

test('a turn can be ended, rewound without a question, and begun again', async () => {
	const {checkpoints, turn, tree} = undoable({f: 'old'});
	const start = tree();
	for (const attempt of [1, 2]) {
		const {id} = await turn(`echo ${attempt} > f; touch g`);
		expect([(await checkpoints.rewind([id])).outcome, tree()]).toEqual(['done', start]);
	}
});
