import {findCommands} from '../extensions/commands.ts';
import {findEventHooks} from '../extensions/eventHooks.ts';
import type {Extension, Finder, Host} from '../extensions/extension.ts';
import {findInstructions} from '../extensions/instructions.ts';
import {findMcpServers} from '../extensions/mcp.ts';
import {findProjectSettings} from '../extensions/projectSettings.ts';
import {findSkills} from '../extensions/skills.ts';
import {findToolFolders} from '../extensions/toolFolders.ts';
import {idleRules} from '../permissions/rules.ts';
import {messageOf} from '../protocol/errors.ts';
import {oneLine} from '../protocol/text.ts';

const finders: Finder[] = [
	findProjectSettings,
	findInstructions,
	findSkills,
	findCommands,
	findEventHooks,
	findToolFolders,
	findMcpServers,
];

/** Loads the user's and the project's own set-up. One broken part is reported, and the rest still loads. */
export async function extend(host: Host): Promise<void> {
	const {events, settings, permissions} = host;
	const report = (error: unknown): Extension[] => {
		events.warn(messageOf(error));
		return [];
	};
	const found = (await Promise.all(finders.map(find => find(host).catch(report)))).flat();
	const claims = found.flatMap(extension => extension.claim ?? []);
	const trusted =
		claims.length === 0 ||
		(await (await import('../permissions/trust.ts')).isTrusted(claims, settings, permissions.approvals, events));
	if (!trusted) {
		const skipped = oneLine(
			claims
				.flatMap(claim => claim.summary)
				.filter(line => !line.startsWith(' '))
				.join('; '),
			160,
		);
		events.warn(`Skipped this project's own set-up, which is not trusted (${skipped}). Pass --trust to use it.`);
	}
	for (const extension of found) {
		try {
			if (trusted || !extension.claim) await extension.activate();
		} catch (error) {
			report(error);
		}
	}
	for (const {text} of idleRules(permissions.rules, host.registry.list()))
		events.warn(`The rule ${text} does nothing: there is no such tool here.`);
}
