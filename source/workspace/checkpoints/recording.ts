import {messageOf} from '../../protocol/errors.ts';
import {isRunning, stepsIn, type Turn} from './journal.ts';
import {Recorder} from './recorder.ts';
import type {Store} from './store.ts';

export {Store} from './store.ts';

export async function startRecording(store: Store, turn: Turn): Promise<Recorder> {
	// A crashed turn is closed first, or this turn's changes would be taken for its own.
	if (stepsIn(store.folder).some(step => step.owner && !isRunning(step))) {
		const {recover} = await import('./recovery.ts');
		await recover(store).catch(error => store.warnOnce('recovery', messageOf(error)));
	}
	return new Recorder(store, store.begin('turn'), {turn});
}
