import type {SessionUpdate, ToolCallUpdate} from '@agentclientprotocol/sdk';
import {narrator} from '../../base/describe.ts';
import type {ApprovalRequest, ChatEvent} from '../../base/events.ts';
import {type Call, newId, type ResultMessage, type UserMessage} from '../../base/messages.ts';
import {tail} from '../../base/text.ts';
import {type CallDescriber, plainText, verbatim} from './calls.ts';

const liveOutputLimit = 4000;

/** It has an id of its own, because some models use theirs more than once in a conversation. */
type ShownCall = Pick<ToolCallUpdate, 'toolCallId' | 'kind' | 'locations' | 'rawInput'>;

/** What an editor shows of one conversation: events in, updates out. */
export class View {
	readonly #send: (update: SessionUpdate) => void;
	readonly #describe: CallDescriber;
	readonly #made = new Map<string, Call>();
	readonly #shown = new Map<string, {call: ShownCall; output: string}>();
	readonly #narrate = narrator(line => this.note(line));
	/** An editor runs message chunks together, unless something else comes between them. */
	#paragraph: 'none' | 'open' | 'ended' = 'none';

	constructor(send: (update: SessionUpdate) => void, describe: CallDescriber) {
		this.#send = update => {
			if (update.sessionUpdate !== 'tool_call_update') this.#paragraph = 'none';
			send(update);
		};
		this.#describe = describe;
	}

	show(event: ChatEvent): void {
		switch (event.type) {
			case 'text':
				this.#say(event.text);
				break;
			case 'reasoning':
				this.#think(event.text);
				break;
			case 'restart':
				if (this.#paragraph === 'open') this.note('The text above is withdrawn, and the answer starts again.');
				break;
			case 'answer':
				for (const call of event.message.calls) this.#made.set(call.id, call);
				this.#endParagraph();
				break;
			case 'tool_call':
				this.#made.set(event.call.id, event.call);
				this.#open(event.call.id, event.title);
				break;
			case 'tool_output':
				this.#addOutput(event.callId, event.text);
				break;
			case 'tool_result':
				this.#close(event.message);
				break;
			case 'turn_end':
				if (event.outcome === 'limit') this.#narrate(event);
				this.#made.clear();
				this.#paragraph = 'none';
				break;
			default:
				this.#narrate(event);
		}
	}

	/** A saved conversation has whole messages in place of the pieces that were streamed. */
	replay(events: ChatEvent[]): void {
		for (const event of events) {
			if (event.type === 'user' && !event.message.automatic) this.#repeat(event.message);
			if (event.type === 'answer') {
				this.#think(event.message.reasoning ?? '');
				this.#say(event.message.text);
			}
			this.show(event);
		}
	}

	/** Inkling's own words, set apart from the model's. */
	note(text: string): void {
		this.#endParagraph();
		this.#say(text.replace(/[\\`*[<]/g, '\\$&').replace(/^/gm, '> '));
		this.#endParagraph();
	}

	/** The call that a question is about. The trust question has none, so it is shown as one. */
	question({callId, title, reason, preview}: ApprovalRequest): ToolCallUpdate {
		const {call} = this.#open(callId, title);
		const {content = []} = this.#describe.display(preview);
		return {...call, title, status: 'pending', content: [plainText(`Asked because ${reason}.`), ...content]};
	}

	/** A real call goes on to its result, and a question that stood alone ends here. */
	answered(callId: string, isAllowed: boolean): void {
		if (this.#made.has(callId)) {
			if (isAllowed) this.#update(callId, {status: 'in_progress'});
			return;
		}
		this.#update(callId, {status: isAllowed ? 'completed' : 'failed'});
		this.#shown.delete(callId);
	}

	#say(text: string): void {
		if (!text) return;
		const gap = this.#paragraph === 'ended' ? '\n\n' : '';
		this.#send({sessionUpdate: 'agent_message_chunk', content: {type: 'text', text: gap + text}});
		this.#paragraph = 'open';
	}

	#endParagraph(): void {
		if (this.#paragraph === 'open') this.#paragraph = 'ended';
	}

	#think(text: string): void {
		if (text) this.#send({sessionUpdate: 'agent_thought_chunk', content: {type: 'text', text}});
	}

	#repeat({typed, text, images = []}: UserMessage): void {
		this.#send({sessionUpdate: 'user_message_chunk', content: {type: 'text', text: typed ?? text}});
		for (const {base64, mediaType} of images)
			this.#send({sessionUpdate: 'user_message_chunk', content: {type: 'image', data: base64, mimeType: mediaType}});
	}

	#open(callId: string, title: string): {call: ShownCall} {
		const known = this.#shown.get(callId);
		if (known) return known;
		const made = this.#made.get(callId);
		const call = {toolCallId: newId(), ...(made ? this.#describe.call(made) : {kind: 'other' as const})};
		this.#shown.set(callId, {call, output: ''});
		this.#send({sessionUpdate: 'tool_call', ...call, title, status: 'in_progress'});
		return {call};
	}

	#update(callId: string, change: Partial<ToolCallUpdate>): void {
		const toolCallId = this.#shown.get(callId)?.call.toolCallId;
		if (toolCallId) this.#send({sessionUpdate: 'tool_call_update', toolCallId, ...change});
	}

	#addOutput(callId: string, text: string): void {
		const shown = this.#shown.get(callId);
		if (!shown) return;
		shown.output = tail(shown.output + text, liveOutputLimit);
		this.#update(callId, {content: [verbatim(shown.output)]});
	}

	#close({callId, title, status, display, text}: ResultMessage): void {
		const isDone = status === 'done';
		this.#open(callId, title);
		this.#update(callId, {
			status: isDone ? 'completed' : 'failed',
			...this.#describe.display(isDone && display ? display : {kind: 'output', text}),
		});
		this.#shown.delete(callId);
		this.#made.delete(callId);
	}
}
