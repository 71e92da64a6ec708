import type {ChatEvent, Listener, Receipt} from './events.ts';
import type {CommandRun, ResultMessage} from './messages.ts';
import {count, oneLine} from './text.ts';

const endOf = ({exitCode, running}: CommandRun) =>
	running ? 'in the background' : exitCode === null ? 'stopped' : `exit ${exitCode}`;

/** How a call went, in a few words to follow its title. */
export function outcomeOf({status, display, text, ran}: ResultMessage): string {
	if (ran) return endOf(ran);
	if (status !== 'done') return oneLine(text, 300);
	if (display?.kind === 'diff') return `+${display.added} -${display.removed}`;
	return display?.kind === 'summary' ? display.text : '';
}

export function describeResults(results: ResultMessage[]): string {
	return results.map(({status, title, text}) => `${status === 'done' ? '' : 'Error: '}${title}: ${text}`).join('\n');
}

const maxListed = 10;

export function receiptLines({files, commands}: Receipt): string[] {
	const names = files.slice(0, maxListed).join(', ') + (files.length > maxListed ? ' and more' : '');
	const runs = commands.slice(-maxListed).map(run => `Then ran ${oneLine(run.command, 100)}: ${endOf(run)}`);
	return [
		`Changed ${count(files.length, 'file')}: ${names}`,
		...(runs.length > 0 ? runs : ['No command ran after the last change.']),
	];
}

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
