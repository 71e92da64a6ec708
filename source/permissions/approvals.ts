import type {Approval, ApprovalRequest, Events} from '../base/events.ts';

/** Puts questions to whoever is attending, one at a time. */
export class Approvals {
	/** Set by a front end that can ask the user. Otherwise the answer is always no. */
	interactive = false;
	readonly #events: Events;
	#open?: {callId: string; settle(approval: Approval): void};
	#line: Promise<unknown> = Promise.resolve();

	constructor(events: Events) {
		this.#events = events;
	}

	/** `prepare` runs when its turn comes, and gives nothing if an earlier answer has settled the matter. */
	ask(prepare: () => Promise<ApprovalRequest | undefined>, signal: AbortSignal): Promise<Approval> {
		const approval = this.#line.then(async (): Promise<Approval> => {
			const request = await prepare();
			signal.throwIfAborted();
			return request ? this.#put(request, signal) : {choice: 'once'};
		});
		this.#line = approval.catch(() => {});
		return approval;
	}

	answer(callId: string, approval: Approval): void {
		if (this.#open?.callId === callId) this.#open.settle(approval);
	}

	#put(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
		return new Promise(resolve => {
			const withdraw = () => this.answer(request.callId, {choice: 'no'});
			const settle = (approval: Approval) => {
				this.#open = undefined;
				signal.removeEventListener('abort', withdraw);
				this.#events.emit({type: 'approval_end', callId: request.callId});
				resolve(approval);
			};
			signal.addEventListener('abort', withdraw);
			this.#open = {callId: request.callId, settle};
			this.#events.emit({type: 'approval', request});
		});
	}
}
