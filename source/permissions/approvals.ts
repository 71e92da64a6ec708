import {Queue} from '../base/async.ts';
import type {Approval, ApprovalRequest, Events} from '../base/events.ts';

/** Puts questions to the user, one at a time. */
export class Approvals {
	readonly #events: Events;
	readonly #queue = new Queue();
	#open?: {callId: string; settle(approval: Approval): void};
	#frontEnds = 0;
	#isClosed = false;

	constructor(events: Events) {
		this.#events = events;
	}

	/** Whether anyone is there to ask. If not, the answer is always no. */
	get interactive(): boolean {
		return this.#frontEnds > 0 && !this.#isClosed;
	}

	/** For a front end that answers `approval` events. Returns the function that detaches it. */
	attach(): () => void {
		this.#frontEnds++;
		return () => void this.#frontEnds--;
	}

	/** `prepare` runs when its turn comes, and gives nothing if an earlier answer has settled the matter. */
	ask(prepare: () => Promise<ApprovalRequest | undefined>, outer?: AbortSignal): Promise<Approval> {
		return this.#queue.run(async signal => {
			const request = await prepare();
			signal.throwIfAborted();
			if (!request) return {choice: 'once'};
			return this.#isClosed ? {choice: 'no'} : this.#put(request, signal);
		}, outer);
	}

	answer(callId: string, approval: Approval): void {
		if (this.#open?.callId === callId) this.#open.settle(approval);
	}

	/** Withdraws the open question, and puts no more. */
	close(): void {
		this.#isClosed = true;
		this.#open?.settle({choice: 'no'});
	}

	#put(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
		return new Promise(resolve => {
			const settle = (approval: Approval) => {
				this.#open = undefined;
				this.#events.emit({type: 'approval_end', callId: request.callId});
				resolve(approval);
			};
			signal.addEventListener('abort', () => this.answer(request.callId, {choice: 'no'}));
			this.#open = {callId: request.callId, settle};
			this.#events.emit({type: 'approval', request});
		});
	}
}
