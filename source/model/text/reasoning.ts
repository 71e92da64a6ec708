/** What ends reasoning, by what starts it. */
export const reasoningForms = new Map([
	['<think>', /<\/think>/],
	['<thinking>', /<\/thinking>/],
	['[THINK]', /\[\/THINK\]/],
	['<|channel>thought', /<channel\|>/],
	['<|channel|>analysis<|message|>', /<\|end\|>|<\|start\|>assistant/],
	// gpt-oss, once a server has stripped its special tokens.
	['analysis', /assistant(?:final|(?=commentary| to=))/],
]);

/** No end is longer than this, so that all before it can be shown. */
export const longestEnd = 20;

/** Ends that may come alone, because the chat template wrote the start. Each gives that start. */
export const loneEnds = new Map([
	['</think>', '<think>'],
	['[/THINK]', '[THINK]'],
	['<channel|>', '<|channel>'],
]);
