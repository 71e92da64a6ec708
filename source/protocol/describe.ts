import type {ResultMessage} from './messages.ts';
import {oneLine} from './text.ts';

/** How a call went, in a few words to follow its title. */
export function outcomeOf({status, display, text, ran}: ResultMessage): string {
	if (ran) return ran.exitCode === null ? 'stopped' : `exit ${ran.exitCode}`;
	if (status !== 'done') return oneLine(text, 300);
	if (display?.kind === 'diff') return `+${display.added} -${display.removed}`;
	return display?.kind === 'summary' ? display.text : '';
}

export function describeResults(results: ResultMessage[]): string {
	return results.map(({status, title, text}) => `${status === 'done' ? '' : 'Error: '}${title}: ${text}`).join('\n');
}
