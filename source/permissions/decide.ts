import path from 'node:path';
import type {Mode} from '../settings/schema.ts';
import type {Location} from '../workspace/location.ts';
import {type Concern, concernsOf, type Places} from './concerns.ts';
import {anchorsOf, matchesPath, namesTool, type Rule, type Rules, ruleForPath} from './rules.ts';

export type Policy = {
	mode: Mode;
	rules: Rules;
	places: Places;
	/** The tools are the calling program's own, so those that declare no effects need no approval. */
	vouchesForTools: boolean;
};

export type FileAct = {kind: 'read' | 'write' | 'delete'; location: Location};

export type RunAct = {kind: 'run'; command?: string; unsandboxed?: boolean};

/** One thing a call would do. `inert` changes nothing; `opaque` could do anything. */
export type Act = FileAct | RunAct | {kind: 'inert'} | {kind: 'opaque'};

/** `remedy` says how a user would let the call through. */
export type Verdict =
	| {verdict: 'allow'}
	| {verdict: 'ask'; reason: string; remedy: string; rules: string[]}
	| {verdict: 'deny'; reason: string; remedy: string};

const allow: Verdict = {verdict: 'allow'};

const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function ask(reason: string, rules: string[], mode: Mode): Verdict {
	const flags = rules.map(rule => `--allow ${shellWord(rule)}`).join(' ');
	return {verdict: 'ask', reason, rules, remedy: `pass --mode ${mode}${flags && ` or ${flags}`}`};
}

const planOnly: Verdict = {verdict: 'deny', reason: 'plan mode changes nothing', remedy: 'pass --mode edit or higher'};

/** Deny and ask rules hold in every mode. */
function restriction({rules}: Policy, matches: (rule: Rule) => boolean): Verdict | undefined {
	const denied = rules.deny.find(matches);
	if (denied) return {verdict: 'deny', reason: `the rule ${denied.text} forbids it`, remedy: 'remove that deny rule'};
	const asked = rules.ask.find(matches);
	return (
		asked && {verdict: 'ask', reason: `the rule ${asked.text} asks first`, remedy: 'remove that ask rule', rules: []}
	);
}

function strictest(verdicts: Array<Verdict | undefined>): Verdict {
	const denial = verdicts.find(each => each?.verdict === 'deny');
	const asks = verdicts.filter(each => each?.verdict === 'ask');
	if (denial || !asks[0]) return denial ?? allow;
	const final = asks.find(each => each.rules.length === 0);
	if (final || asks.length === 1) return final ?? asks[0];
	const mode = asks.some(each => each.remedy.startsWith('pass --mode full')) ? 'full' : 'auto';
	return ask(asks[0].reason, [...new Set(asks.flatMap(each => each.rules))], mode);
}

const concernReasons: Record<Concern, string> = {
	outside: 'is outside the project',
	secret: 'may hold secrets',
	protected: 'decides what runs or is permitted',
};

/** A broad rule such as `Edit(**)` does not open `.git`: the pattern has to point at that kind of place itself. */
function aimsAt(rule: Rule, concerns: Concern[], access: 'read' | 'write', places: Places): boolean {
	if (concerns.length === 0) return true;
	return anchorsOf(rule.pattern ?? '*', places).some(([folder, glob]) =>
		['', 'x'].some(filler => {
			const aimed = concernsOf(path.join(folder, glob.replaceAll('*', filler)), access, places);
			return concerns.every(concern => aimed.includes(concern));
		}),
	);
}

function judgeFile(policy: Policy, tool: string, {kind, location}: FileAct): Verdict {
	const {mode, rules, places} = policy;
	const access = kind === 'read' ? 'read' : 'write';
	const subject = ({read: 'Read', write: 'Edit', delete: 'Delete'} as const)[kind];
	const target = kind === 'delete' ? location.entry : location.real;
	const names = [...new Set([location.named, location.entry, target])];
	const applies = (rule: Rule) => rule.subject === subject.toLowerCase() || namesTool(rule, tool);
	// A rule against editing a file is also against deleting it; one that allows editing allows no more.
	const restricts = (rule: Rule) => applies(rule) || (kind === 'delete' && rule.subject === 'edit');
	const restricted = restriction(
		policy,
		rule => restricts(rule) && names.some(name => matchesPath(rule, name, places)),
	);
	if (mode === 'plan' && kind !== 'read') return strictest([restricted, planOnly]);
	if (restricted || mode === 'full') return restricted ?? allow;

	const concernsAt = (name: string) =>
		concernsOf(name, access, places).filter(concern => concern !== 'outside' || name === target);
	const isAllowed = (name: string) =>
		rules.allow.some(
			rule => applies(rule) && matchesPath(rule, name, places) && aimsAt(rule, concernsAt(name), access, places),
		);
	const troubled = names.filter(name => concernsAt(name).length > 0 && !isAllowed(name));
	const [concern] = troubled.flatMap(concernsAt);
	const rulesFor = (files: string[]) => files.map(file => ruleForPath(subject, file, places));
	if (concern) return ask(`${location.label} ${concernReasons[concern]}`, rulesFor(troubled), 'full');
	const needed = kind === 'delete' ? 'auto' : 'edit';
	if (kind === 'read' || mode === 'auto' || mode === needed || isAllowed(target)) return allow;
	return ask(
		`${mode} mode asks before ${kind === 'delete' ? 'deleting' : 'changing'} a file`,
		rulesFor([target]),
		needed,
	);
}

function judgeOpaque({mode, rules, vouchesForTools}: Policy, tool: string): Verdict {
	if (mode === 'plan') return planOnly;
	if (mode === 'full' || vouchesForTools || rules.allow.some(rule => !rule.pattern && namesTool(rule, tool)))
		return allow;
	return ask(`${tool} could change things that undo does not cover`, [tool], 'full');
}

function judge(policy: Policy, tool: string, act: Act): Verdict {
	switch (act.kind) {
		case 'inert':
			return allow;
		case 'opaque':
		case 'run':
			return judgeOpaque(policy, tool);
		default:
			return judgeFile(policy, tool, act);
	}
}

/** The one permission decision: a pure function of what a call would do. */
export function decide(policy: Policy, tool: string, acts: Act[]): Verdict {
	const byName = restriction(policy, rule => !rule.pattern && namesTool(rule, tool));
	return strictest([byName, ...acts.map(act => judge(policy, tool, act))]);
}
