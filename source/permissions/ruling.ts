import type {Places} from '../files/places.ts';
import type {Mode} from '../settings/schema.ts';
import type {Rule, Rules} from './rules.ts';

export type Policy = {
	mode: Mode;
	rules: Rules;
	places: Places;
	/** The tools are the calling program's own, so those that declare no effects need no approval or checkpoint. */
	trustsTools: boolean;
};

/** `rules` would allow it, if there are any. `byRule` means that no mode would. */
export type Ruling = {verdict: 'allow'} | {verdict: 'ask' | 'deny'; reason: string; rules: string[]; byRule?: boolean};

export const allow: Ruling = {verdict: 'allow'};

export const ask = (reason: string, rules: string[] = []): Ruling => ({verdict: 'ask', reason, rules});

export const planOnly: Ruling = {verdict: 'deny', reason: 'plan mode changes nothing', rules: []};

/** Deny and ask rules hold in every mode. */
export function restriction({rules}: Policy, matches: (rule: Rule) => boolean): Ruling | undefined {
	const denied = rules.deny.find(matches);
	if (denied) return {verdict: 'deny', reason: `the rule ${denied.text} forbids it`, rules: [], byRule: true};
	const asked = rules.ask.find(matches);
	return asked && {verdict: 'ask', reason: `the rule ${asked.text} asks first`, rules: [], byRule: true};
}

export function strictest(rulings: Array<Ruling | undefined>): Ruling {
	const objections = rulings.filter(each => each !== undefined && each.verdict !== 'allow');
	const denials = objections.filter(each => each.verdict === 'deny');
	const gravest = denials.length > 0 ? denials : objections;
	const first = gravest.find(each => each.byRule) ?? gravest[0];
	return first ? {...first, rules: [...new Set(gravest.flatMap(each => each.rules))]} : allow;
}
