import {modes} from '../settings/schema.ts';
import {type FileAct, judgeFile} from './judgeFile.ts';
import {judgeCommand, judgeOpaque, type RunAct} from './judgeRun.ts';
import {namesTool, parseRule} from './rules.ts';
import {allow, type Policy, type Ruling, restriction, strictest} from './ruling.ts';

/** One thing a call would do. `inert` changes nothing; `opaque` could do anything. */
export type Act = FileAct | RunAct | {kind: 'inert'} | {kind: 'opaque'};

/** `remedy` says how a user would let the call through, and `rules` are what "always" adds. */
export type Verdict = {verdict: 'allow'} | {verdict: 'ask' | 'deny'; reason: string; remedy: string; rules: string[]};

/** More than this is too much to read before saying "always". */
const mostRules = 8;

const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function judge(policy: Policy, tool: string, act: Act): Ruling {
	switch (act.kind) {
		case 'inert':
			return allow;
		case 'opaque':
			return judgeOpaque(policy, tool);
		case 'run':
			return act.command === undefined
				? judgeOpaque(policy, tool, act)
				: judgeCommand(policy, tool, {...act, command: act.command});
		default:
			return judgeFile(policy, tool, act);
	}
}

/** The one permission decision: a pure function of what a call would do. */
export function decide(policy: Policy, tool: string, acts: Act[]): Verdict {
	const rulingWith = (change: Partial<Policy>) => {
		const changed = {...policy, ...change};
		const byName = restriction(changed, rule => !rule.pattern && namesTool(rule, tool));
		return strictest([byName, ...acts.map(act => judge(changed, tool, act))]);
	};
	const ruling = rulingWith({});
	if (ruling.verdict === 'allow') return ruling;
	// Rules and flags are tried before they are offered.
	const allows = (change: Partial<Policy>) => rulingWith(change).verdict === 'allow';
	const widened = () => ({...policy.rules, allow: [...policy.rules.allow, ...ruling.rules.map(parseRule)]});
	const rules = ruling.rules.length <= mostRules && allows({rules: widened()}) ? ruling.rules : [];
	const mode = modes.slice(modes.indexOf(policy.mode) + 1).find(mode => allows({mode}));
	const flags = rules.map(rule => `--allow ${shellWord(rule)}`).join(' ');
	const strict = ruling.byRule && ruling.verdict === 'deny' ? 'deny' : 'ask';
	const remedy = mode ? `pass --mode ${mode}${flags && ` or ${flags}`}` : `remove the ${strict} rule that applies`;
	return {verdict: ruling.verdict, reason: ruling.reason, remedy, rules};
}
