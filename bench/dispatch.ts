import * as z from 'zod/mini';
import {createNamedTool, createToolExecutor} from '../source/index.ts';

const [tools, calls] = [1000, 20_000];
const executor = createToolExecutor();
for (let index = 0; index < tools; index++) {
	executor.registerTool(
		createNamedTool({
			name: `tool${index}`,
			description: '',
			parameters: z.object({n: z.number()}),
			execute: ({n}) => n,
		}),
	);
}
const started = performance.now();
for (let index = 0; index < calls; index++) {
	await executor.executeToolCall({
		id: '1',
		type: 'function',
		function: {name: `tool${index % tools}`, arguments: `{"n": ${index}}`},
	});
}
console.log(`${((performance.now() - started) / calls).toFixed(4)} ms a call, among ${tools} tools`);
