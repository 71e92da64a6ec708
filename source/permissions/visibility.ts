import {concernsOf} from './concerns.ts';
import {restrictsPath} from './pathRules.ts';
import type {Policy} from './ruling.ts';

/** Whether a file must be left out when a folder that holds it is searched. */
export function isOffLimits({mode, rules, places}: Pick<Policy, 'mode' | 'rules' | 'places'>, file: string): boolean {
	if (mode !== 'full' && concernsOf(file, 'read', places).includes('secret')) return true;
	return [...rules.deny, ...rules.ask].some(
		rule => /^read(_file)?$|^search$/.test(rule.subject) && restrictsPath(rule, file, places),
	);
}
