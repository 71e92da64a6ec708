import type {Assistant} from '../../assistant/assistant.ts';
import {type Command, printPairs} from './command.ts';

function report(name: keyof Assistant['reports'], description: string, advice: string): Command {
	return {
		name,
		description,
		anyTime: true,
		run(ui) {
			const rows = ui.assistant.reports[name]?.() ?? [];
			printPairs(ui, rows.length > 0 ? rows : [['None', advice]]);
		},
	};
}

/** What was loaded of the user's and the project's own set-up. */
export const reports = [
	report('instructions', 'List the instruction files in use', 'Write an AGENTS.md, or have /init write one.'),
	report('skills', 'List the skills', 'Add them as .agents/skills/NAME/SKILL.md.'),
	report('hooks', 'List the event hooks', "Add them to hooks in your settings. A project's wait for trust."),
	report(
		'mcp',
		'Show the MCP servers, and try failed ones again',
		'Add them to .mcp.json, or to mcpServers in your settings.',
	),
];
