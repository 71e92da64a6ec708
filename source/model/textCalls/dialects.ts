import {messageOf} from '../../base/errors.ts';
import {
	type Body,
	brokenCall,
	gemmaArguments,
	jsonArguments,
	jsonCalls,
	namesIn,
	pythonArguments,
	taggedArguments,
	type Written,
} from './bodies.ts';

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
export const maxEndLength = 20;

/** Ends that may come alone, because the chat template wrote the start. Each gives that start. */
export const loneEnds = new Map([
	['</think>', '<think>'],
	['[/THINK]', '[THINK]'],
	['<channel|>', '<|channel>'],
]);

type Dialect = {
	/** What a call starts with. A marker that starts with a word counts only at the start of a line. */
	markers: string[];
	/** From the marker to the body. Its group, if it has one, is the tool's name. */
	opening: RegExp;
	body: Body;
};

const dialects: Record<string, Dialect> = {
	'Hermes, Qwen 2.5 and 3, SmolLM2': {
		markers: ['<tool_call>', '<function_call>'],
		opening: /^<\w+>\s*(?:```\w*\s*)?(?=[{[])/,
		body: jsonCalls,
	},
	'Mistral Nemo, LM Studio, Llama 3': {
		markers: ['[TOOL_CALLS]', '[TOOL_REQUEST]', '<|python_tag|>'],
		opening: /^(?:\[TOOL_\w+\]|<\|python_tag\|>)\s*(?=\{|\[\s*\{)/,
		body: jsonCalls,
	},
	'Llama 3 built-ins': {
		markers: ['<|python_tag|>'],
		opening: /^<\|python_tag\|>\s*([\w-]+)(?:\.call)?\(/,
		body: pythonArguments,
	},
	'Llama 3 custom tools': {markers: ['<function='], opening: /^<function=([\w.-]+)>\s*(?=\{)/, body: jsonArguments},
	'Qwen3-Coder, Qwen3.5': {
		markers: ['<tool_call>', '<function='],
		opening: /^(?:<tool_call>\s*)?<function=([\w.-]+)>/,
		body: taggedArguments({
			value: /<parameter=(?<key>[\w.-]+)>/,
			valueEnd: '</parameter>',
			callStart: '<function=',
			callEnd: '</function>',
			framed: true,
		}),
	},
	GLM: {
		markers: ['<tool_call>'],
		opening: /^<tool_call>\s*([\w.-]+)(?=\s*<)/,
		body: taggedArguments({
			value: /<arg_key>(?<key>[\w.-]+)<\/arg_key>\s*<arg_value>/,
			valueEnd: '</arg_value>',
			callStart: '<tool_call>',
			callEnd: '</tool_call>',
		}),
	},
	Devstral: {
		markers: ['[TOOL_CALLS]'],
		opening: /^\[TOOL_CALLS\]\s*([\w.-]+)(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?\s*(?=\{)/,
		body: jsonArguments,
	},
	'DeepSeek R1 and V3.1': {
		markers: ['<｜tool▁call▁begin｜>'],
		opening: /^<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?([\w.-]+)(?:<｜tool▁sep｜>|\s*```\w*)?\s*(?=\{)/,
		body: jsonArguments,
	},
	'DeepSeek V3.2 and V4': {
		markers: ['<｜DSML｜invoke'],
		opening: /^<｜DSML｜invoke name="([\w.-]+)">/,
		body: taggedArguments({
			value: /<｜DSML｜parameter name="(?<key>[\w.-]+)"(?: string="(?:true|(?<json>false))")?>/,
			valueEnd: '</｜DSML｜parameter>',
			callStart: '<｜DSML｜invoke',
			callEnd: '</｜DSML｜invoke>',
		}),
	},
	'gpt-oss': {
		markers: [
			'<|channel|>commentary to=',
			'<|channel|>analysis to=',
			'commentary to=',
			' to=functions.',
			'to=functions.',
		],
		opening: /^(?:<\|channel\|>)?(?:commentary|analysis)? ?to=(?:functions\.)?([\w.-]{1,128})[\w\s<|>]{0,80}(?=\{)/,
		body: jsonArguments,
	},
	'Kimi K2': {
		markers: ['<|tool_call_begin|>'],
		opening: /^<\|tool_call_begin\|>\s*(?:functions\.)?([\w.-]+)(?::\d+)?\s*<\|tool_call_argument_begin\|>\s*(?=\{)/,
		body: jsonArguments,
	},
	'MiniMax M2': {
		markers: ['<invoke name="'],
		opening: /^<invoke name="([\w.-]+)">/,
		body: taggedArguments({
			value: /<parameter name="(?<key>[\w.-]+)">/,
			valueEnd: '</parameter>',
			callStart: '<invoke name=',
			callEnd: '</invoke>',
		}),
	},
	'Gemma 4': {markers: ['<|tool_call>'], opening: /^<\|tool_call>call:([\w.-]+)(?=\{)/, body: gemmaArguments},
};

export const callMarkers = new Set(Object.values(dialects).flatMap(dialect => dialect.markers));

/** What stands around calls and messages, and says nothing itself. */
export const framing = new Set([
	...['<｜tool▁calls▁begin｜>', '<｜tool▁call▁end｜>', '<｜tool▁calls▁end｜>'],
	...['<｜DSML｜tool_calls>', '</｜DSML｜tool_calls>', '<｜DSML｜function_calls>', '</｜DSML｜function_calls>'],
	...['<|tool_calls_section_begin|>', '<|tool_call_end|>', '<|tool_calls_section_end|>'],
	...['<minimax:tool_call>', '</minimax:tool_call>', '<function_calls>', '<tool_call|>', '[END_TOOL_REQUEST]'],
	...['<|start|>assistant', '<|channel|>final<|message|>', '<|channel|>commentary<|message|>'],
	...['<|call|>', '<|end|>', '<|return|>', '<|eom_id|>', '<|eot_id|>'],
]);

/** Framing too, but only once a call has been read: they could be anyone's XML. */
export const closingTags = new Set(['</tool_call>', '</function>', '</function_call>', '</function_calls>']);

/** Reads the calls at a marker. `text` runs to the end of the answer, all of which a broken call takes. */
export function readMarkup(text: string): Written {
	let name: string | undefined;
	try {
		for (const {opening, body} of Object.values(dialects)) {
			const found = opening.exec(text);
			if (!found) continue;
			name = found[1];
			const {length, calls} = body(text.slice(found[0].length), name ?? '');
			const end = found[0].length + length;
			const fence = found[0].includes('```') ? /^\s*```/.exec(text.slice(end))?.[0] : undefined;
			return {length: end + (fence?.length ?? 0), calls};
		}
		throw new Error('it is cut off, or in no known form');
	} catch (error) {
		name ??= namesIn(text.slice(0, 500))[0] ?? 'unknown';
		return {length: text.length, calls: [brokenCall(name, messageOf(error))]};
	}
}
