import {outcomeOf, receiptLines} from './describe.ts';
import type {ChatEvent, Listener} from './events.ts';

const progressSteps = 10;

const shareOf = ({done, total}: {done: number; total: number}) => (total > 0 ? done / total : 1);

function activityOf(event: ChatEvent): string | undefined {
	switch (event.type) {
		case 'tool_result': {
			const {title, remedy} = event.message;
			return [title, outcomeOf(event.message)].filter(Boolean).join(': ') + (remedy ? ` To allow it, ${remedy}.` : '');
		}
		case 'retry':
			return `${event.reason} Trying again in ${Math.ceil(event.delayMs / 1000)} s.`;
		case 'receipt':
			return receiptLines(event).join('\n');
		case 'progress':
			return `${event.label}: ${Math.floor(shareOf(event) * 100)}%`;
		case 'notice':
			return event.text;
		case 'turn_end':
			return event.outcome === 'interrupted' ? 'Interrupted.' : event.error;
		default:
			return undefined;
	}
}

/** Tells what is going on in plain lines, where nothing can be redrawn. Progress gets a line for each tenth. */
export function narrator(say: (line: string) => void): Listener {
	let lastStep = '';
	return event => {
		if (event.type === 'progress') {
			const step = `${Math.floor(shareOf(event) * progressSteps)} ${event.label}`;
			if (step === lastStep) return;
			lastStep = step;
		}
		const line = activityOf(event);
		if (line) say(line);
	};
}
