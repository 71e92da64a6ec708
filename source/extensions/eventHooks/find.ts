import {newId} from '../../base/messages.ts';
import {oneLine} from '../../base/text.ts';
import {type Extension, type Host, labelFor, type Origin} from '../extension.ts';
import {scriptsIn, trustRequestFor} from '../trustedScripts.ts';
import {declaredHooks, type Hook} from './config.ts';
import {HookParticipant, type Runnable} from './plugin.ts';
import {hookVariables, runHook} from './run.ts';

/** The model may be free to edit a script that a hook runs, so trust is checked again before each run. */
function projectHook(hook: Hook, host: Host): {claim: Extension['claim']; run: Runnable['run']} {
	const {permissions, events} = host;
	const summary = [`hook ${hook.title}: ${hook.command}`];
	const claimNow = () =>
		trustRequestFor(summary, scriptsIn([hook.command], host.workspace.project, hookVariables(host)));
	const claim = claimNow();
	let trusted = claim.fingerprint;
	const isStillTrusted = async (signal?: AbortSignal) => {
		const {fingerprint} = claimNow();
		if (fingerprint === trusted || permissions.mode === 'full') return true;
		if (!signal || !permissions.approvals.interactive) return false;
		const request = {
			callId: newId(),
			title: 'Run a changed hook',
			reason: 'a script that it runs has changed since you trusted it',
			preview: {kind: 'output' as const, text: summary.join('\n')},
			rules: [],
		};
		const {choice} = await permissions.approvals.ask(
			async () => (fingerprint === trusted ? undefined : request),
			signal,
		);
		if (choice !== 'no') trusted = fingerprint;
		return choice !== 'no';
	};
	return {
		claim,
		async run(fields, signal) {
			if (await isStillTrusted(hook.isAsync ? undefined : signal)) return runHook(hook, fields, host, signal);
			const problem = `a script of the hook ${oneLine(hook.command, 60)} has changed since it was trusted`;
			// Editing a guard must not be a way round it.
			if (hook.event === 'PreToolUse') return {block: problem};
			events.warn(`Not run: ${problem}.`);
			return {};
		},
	};
}

export function hooksIn(files: Array<{origin: Origin; hooks?: unknown}>, host: Host): Extension[] {
	const active: Runnable[] = [];
	const each = files
		.flatMap(({origin, hooks}) => declaredHooks(hooks, origin, host))
		.map((hook): Extension => {
			const own = hook.origin.boundary ? projectHook(hook, host) : undefined;
			const run: Runnable['run'] = own?.run ?? ((fields, signal) => runHook(hook, fields, host, signal));
			return {claim: own?.claim, activate: () => void active.push({...hook, run})};
		});
	const activate = () => {
		if (active.length === 0) return;
		host.participants.push(new HookParticipant(active, host));
		host.reports.hooks = () =>
			active.map(({title, command, origin}) => [title, `${command} (${labelFor(origin, host)})`]);
	};
	return [...each, {activate}];
}
