import type {AgentContext, PermissionOption, ToolCallUpdate} from '@agentclientprotocol/sdk';
import type {Approval, ApprovalRequest} from '../../protocol/events.ts';

function optionsFor({rules}: ApprovalRequest): PermissionOption[] {
	const always: PermissionOption = {optionId: 'always', kind: 'allow_always', name: `Always allow ${rules.join(', ')}`};
	return [
		{optionId: 'once', kind: 'allow_once', name: 'Yes'},
		...(rules.length > 0 ? [always] : []),
		{optionId: 'no', kind: 'reject_once', name: 'No'},
	];
}

/** Gives nothing when the question was cancelled. An editor that cannot ask, or answers oddly, has said no. */
export async function askEditor(
	editor: AgentContext,
	{sessionId, request, toolCall}: {sessionId: string; request: ApprovalRequest; toolCall: ToolCallUpdate},
	signal: AbortSignal,
): Promise<Approval | undefined> {
	try {
		const {outcome} = await editor.request(
			'session/request_permission',
			{sessionId, toolCall, options: optionsFor(request)},
			{cancellationSignal: signal, stopWaitingOnCancel: true},
		);
		if (outcome.outcome === 'cancelled') return undefined;
		const {optionId} = outcome;
		return optionId === 'once' || optionId === 'always' ? {choice: optionId} : {choice: 'no'};
	} catch {
		return signal.aborted ? undefined : {choice: 'no'};
	}
}
