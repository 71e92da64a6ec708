import {once} from 'node:events';
import {createServer} from 'node:http';
import {expect, onTestFinished, test} from 'vitest';
import {modelAt} from '../support/models.ts';
import {raw} from '../support/server.ts';

const failureOf = async (body, status, options) =>
	(await modelAt([raw(body, status)], options)).ask().catch(error => error);
const said = message => ({error: {message}});

test.each([
	[said("This model's maximum context length is 8192 tokens. However, you requested 9000 tokens"), 8192],
	[said('Input tokens exceed the configured limit of 272000 tokens.'), 272_000],
	[said('Your input exceeds the context window of this model.'), undefined],
	[
		{
			error: {
				message: 'Provider returned error',
				metadata: {raw: JSON.stringify(said('prompt is too long: 250000 tokens > 200000 maximum'))},
			},
		},
		200_000,
	],
	[[said('The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).')], 1_048_576],
	[said('Please reduce the length of the messages or completion.'), undefined],
	[
		{object: 'error', message: 'Prompt contains 40000 tokens, too large for model with 32768 maximum context length'},
		32_768,
	],
	[{error: "This model's maximum prompt length is 131072 but the request contains 140000 tokens."}, 131_072],
	[{error: {type: 'exceed_context_size_error', message: 'too much', n_prompt_tokens: 5000, n_ctx: 4096}}, 4096],
	[{error: 'Trying to keep the first 9000 tokens. The model is loaded with context length of only 4096 tokens'}, 4096],
	[{error: 'the input length exceeds the context length'}, undefined],
	[said("The input (9 tokens) is longer than the model's context length (8192 tokens)."), 8192],
	[said('Input is too long for requested model.'), undefined],
	[said('Your request exceeded model token limit: 262144'), 262_144],
	[said('invalid params, context window exceeds limit'), undefined],
	['', undefined],
])('%j is an overflow', async (body, window) => {
	expect(await failureOf(body, 400)).toMatchObject({kind: 'overflow', window});
});

test.each([
	[400, said('registry/library/tiny does not support tools'), 'no_tools', 'does not take tools'],
	[400, said('`tool calling` is not supported with this model'), 'no_tools', ''],
	[404, said('No endpoints found that support tool use.'), 'no_tools', ''],
	[400, said('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'), 'no_tools', ''],
	[500, said('tools param requires --jinja flag'), 'no_tools', ''],
	[200, {error: 'The number of tokens to keep is greater than the context length'}, 'overflow', ''],
	[
		413,
		said('Request too large on tokens per minute (TPM): Limit 8000, Requested 9000'),
		'fatal',
		'--context-window 8000',
	],
	[429, said('Rate limit reached on tokens per min: Limit 8000, Used 7000, Requested 2000'), 'retryable', ''],
	[429, {error: {message: 'Out of quota', code: 'insufficient_quota'}}, 'fatal', 'add credit'],
	[402, said('Insufficient Balance'), 'fatal', 'add credit'],
	[400, [said('API key not valid.')], 'fatal', '--api-key-env NAME'],
	[503, said('Loading model'), 'retryable', 'Loading model'],
	[502, '<html><h1>Bad Gateway</h1></html>', 'retryable', 'HTTP 502: Bad Gateway)'],
	[422, {object: 'error', message: {detail: [{loc: ['body', 'x'], msg: 'is odd'}]}}, 'fatal', 'body.x: is odd'],
	[200, '<html>Welcome</html>', 'fatal', 'a page'],
])('%i %j is %s', async (status, body, kind, words) => {
	expect(await failureOf(body, status)).toMatchObject({kind, message: expect.stringContaining(words)});
});

test.each(['openai', 'anthropic', 'groq'])("%s's refusal names its own variable, and never the key", async provider => {
	const {message} = await failureOf(said(`Bad key-${provider}`), 401, {provider});
	expect(message).toContain(`Bad [key]); set ${provider.toUpperCase()}_API_KEY`);
});

test.each(['chat', 'responses', 'messages'])('%s keeps a failure whole, with its remedy apart', async wire => {
	expect(await failureOf('Gateway timed out', 504, {wire})).toMatchObject({
		kind: 'retryable',
		status: 504,
		remedy: undefined,
	});
	const {problem, remedy, message} = await failureOf(said('bad; (very'), 402, {wire});
	expect(problem).toMatch(/ wants payment \(HTTP 402: bad; \(very\)$/);
	expect(remedy).toBe('add credit, or choose another model');
	expect(message).toBe(`${problem}; ${remedy}.`);
});

test('a redirect of the list of models says where it leads', async () => {
	const server = createServer((_, response) => response.writeHead(308, {location: '/elsewhere'}).end());
	await once(server.listen(0, '127.0.0.1'), 'listening');
	onTestFinished(() => server.close().closeAllConnections());
	const {facts} = await modelAt([], {baseUrl: `http://127.0.0.1:${server.address().port}/v1`, model: ''});
	await expect(facts()).rejects.toThrow('redirects to /elsewhere;');
});
