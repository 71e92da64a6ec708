// A program that uses the built library. It is compiled beforehand, so that no loader is timed with it.
import assert from 'node:assert/strict';

const [library = '', zod = '', tools] = process.argv.slice(2);
const dispatches = 5000;

async function timed<T>(work: () => Promise<T>, runs = 1): Promise<T> {
	const [used, started] = [process.cpuUsage(), performance.now()];
	const result = await work();
	const {user, system} = process.cpuUsage(used);
	console.log(JSON.stringify({value: (performance.now() - started) / runs, cpu: (user + system) / 1000 / runs}));
	return result;
}

const inkling: typeof import('../../source/index.ts') = await timed(() => import(library));
const z: typeof import('zod') = await import(zod);
const adders = Array.from({length: Number(tools)}, (_, index) =>
	inkling.createNamedTool({
		name: `add${index}`,
		description: `Adds ${index}.`,
		parameters: z.object({n: z.number()}),
		execute: ({n}) => n + index,
	}),
);

await timed(async () => {
	const assistant = inkling.createAssistant({tools: adders});
	assert.equal((await inkling.runTurn(assistant, 'Go.')).calls[0]?.result?.text, '42');
	await assistant.close();
});

const executor = inkling.createToolExecutor();
for (const adder of adders) executor.registerTool(adder);
await timed(async () => {
	for (let n = 0; n < dispatches; n++) {
		const index = n % adders.length;
		const call = {name: `add${index}`, arguments: `{"n": ${n}}`};
		const {result} = await executor.executeToolCall({id: '1', type: 'function', function: call});
		assert.equal(result, n + index);
	}
}, dispatches);
