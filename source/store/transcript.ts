import type {ChatEvent} from '../protocol/events.ts';
import {type Call, interruptedResult, type Message, type ResultMessage} from '../protocol/messages.ts';

/** The events that still stand, once each rewind has taken its turns away. */
export function withoutRewound(events: ChatEvent[]): ChatEvent[] {
	const standing: ChatEvent[] = [];
	for (const event of events) {
		if (event.type !== 'rewound') standing.push(event);
		else {
			const start = standing.findLastIndex(each => each.type === 'turn_start' && each.id === event.turnId);
			if (start !== -1) standing.length = start;
		}
	}
	return standing;
}

/** The messages that a model would be sent. Every call gets a result, even one that a crash cut short. */
export function transcriptOf(events: ChatEvent[]): Message[] {
	let messages: Message[] = [];
	let open: Call[] = [];
	const results = new Map<string, ResultMessage>();
	const closeCalls = () => {
		for (const call of open) messages.push(results.get(call.id) ?? interruptedResult(call));
		open = [];
		results.clear();
	};
	for (const event of events) {
		if (event.type === 'tool_result') results.set(event.message.callId, event.message);
		if (event.type !== 'user' && event.type !== 'answer' && event.type !== 'compacted') continue;
		closeCalls();
		if (event.type === 'compacted') messages = [...event.messages];
		else messages.push(event.message);
		if (event.type === 'answer') open = event.message.calls;
	}
	closeCalls();
	return messages;
}
