import {rmSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import {Blobs} from './blobs.ts';
import {namesIn, netChanges, none, onDisk, rawPathOf, unlessDenied} from './entry.ts';
import {isRunning, Journal, type JournalRecord, readLines, stepsIn} from './journal.ts';
import {Recorder} from './recorder.ts';
import {temporaryName} from './restore.ts';
import type {Store} from './store.ts';
import {childPath, loadTree} from './tree.ts';

function reopenTurn(store: Store, journal: Journal, lines: JournalRecord[]): Recorder {
	const blobs = new Blobs(store.folder, journal.step.generation);
	const {watch} = lines.at(-1) ?? {};
	const tree = watch?.tree && loadTree(watch.tree, rawPathOf(store.options.project), blobs);
	const paths = new Map(watch?.paths);
	// A file tool that was killed may have left its temporary file beside the target.
	for (const folder of new Set([...paths.keys()].map(file => path.dirname(file)))) {
		for (const name of unlessDenied(() => namesIn(folder)) ?? [])
			if (/^\.inkling-\w{9}\.tmp$/.test(name)) paths.set(childPath(folder, name), none);
	}
	return new Recorder(store, {journal, generation: {blobs}}, {baseline: {tree, paths}});
}

/** Closes the steps of instances that died. A call that was under way is taken to have made all that differs now. */
export async function recover(store: Store): Promise<void> {
	for (const step of stepsIn(store.folder).filter(step => step.owner && !isRunning(step))) {
		const journal = Journal.claim(step);
		if (!journal) continue;
		let recorder: Recorder;
		let hasChanges: boolean;
		try {
			const lines = readLines(journal.step);
			const changes = lines.flatMap(line => line.changes ?? []);
			hasChanges = netChanges(changes).length > 0;
			if (!lines[0]?.turn) {
				for (const folder of new Set(changes.map(change => path.dirname(change.path))))
					if (namesIn(folder).includes(temporaryName(step.name)))
						rmSync(onDisk(childPath(folder, temporaryName(step.name))));
			}
			recorder = reopenTurn(store, journal, lines);
		} catch (error) {
			journal.close('abandon');
			throw new Error(
				`An interrupted turn cannot be undone: ${messageOf(error)}\nTo go on without it, remove ${path.join(path.dirname(step.file), step.name)}.*`,
			);
		}
		await recorder.close({recovered: true}, hasChanges);
	}
}
