import {useEffect, useState} from 'react';
import type {Assistant} from '../source/assistant/assistant.ts';
import type {Approval, ApprovalRequest} from '../source/base/events.ts';
import {useEvents} from './useEvents.ts';

export type OpenApproval = ApprovalRequest & {answer(approval: Approval): void};

/** The question that is waiting for the user, if any. While no component uses this, questions are refused. */
export function useApproval(assistant: Assistant): OpenApproval | undefined {
	const {approvals} = assistant.permissions;
	const [open, setOpen] = useState<OpenApproval>();
	useEvents(assistant, event => {
		if (event.type === 'approval_end') setOpen(undefined);
		if (event.type === 'approval') {
			setOpen({...event.request, answer: approval => approvals.answer(event.request.callId, approval)});
		}
	});
	useEffect(() => approvals.attach(), [approvals]);
	return open;
}
