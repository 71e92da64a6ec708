import * as z from 'zod/mini';
import {createNamedTool} from '../source/toolkit/tool.ts';

const waitMs = 5000;

export const checkCommand = createNamedTool({
	name: 'check_command',
	description: 'Read or stop a background command.',
	parameters: z.object({id: z.coerce.number(), stop: z.optional(z.boolean())}),
	readOnly: true,
	title: ({id, stop}) => `${stop ? 'Stop' : 'Check'} background command ${id}`,
	async execute({id, stop}, context) {
		const {workspace, signal} = context;
		const commands = (await import('../source/exec/background.ts')).backgroundCommands(workspace);
		const command = commands[id - 1];
		if (!command) {
			const running = commands.flatMap(each => (each.end ? [] : each.id)).join(', ');
			throw new Error(`There is no background command ${id}. Running now: ${running || 'none'}.`);
		}
		await (stop ? command.stop() : command.waitForNews(waitMs, signal));
		signal.throwIfAborted();
		return command.report(context);
	},
});
