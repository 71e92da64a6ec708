import type {Receipt} from './events.ts';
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

const mostListed = 10;

export function receiptLines({files, commands}: Receipt): string[] {
	const names = files.slice(0, mostListed).join(', ') + (files.length > mostListed ? ' and more' : '');
	const runs = commands.slice(-mostListed).map(run => `Then ran ${oneLine(run.command, 100)}: ${endOf(run)}`);
	return [
		`Changed ${count(files.length, 'file')}: ${names}`,
		...(runs.length > 0 ? runs : ['No command ran after the last change.']),
	];
}
