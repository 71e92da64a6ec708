import {messageOf} from '../../base/errors.ts';
import {endOfJson, parseModelJson, parseOrUndefined} from '../../base/json.ts';
import {brokenCall, type CallSpan, callsInJson, createCall, namesIn} from './json.ts';

/** Reads what follows a call's opening, up to the end of the answer. It throws the reason if that is not a whole call. */
type BodyParser = (text: string, name: string) => CallSpan;

const cutOff = 'it ends before it is complete';

/** The JSON that `text` starts with. More on the same line means that a quote inside it ended it too soon. */
function leadingJson(text: string): string {
	const end = endOfJson(text);
	if (end === -1) throw new Error(`${cutOff}, or has an unescaped quote`);
	if (!/^[ \t\r]*(?:$|\n|```|<[/|｜t]|\[[A-Z/]|[,;]?\s*\{)/.test(text.slice(end)))
		throw new Error('it has an unescaped quote, or more text after its end');
	return text.slice(0, end);
}

/** One or more JSON values, each of which names its own tool. */
const jsonCalls: BodyParser = text => {
	const span: CallSpan = {length: 0, calls: []};
	for (let gap: string | undefined = ''; gap !== undefined; ) {
		const json = leadingJson(text.slice(span.length + gap.length));
		const calls = callsInJson(json, () => true);
		if (!calls) throw new Error('its JSON needs a "name" and "arguments"');
		for (const call of calls) span.calls.push(call);
		span.length += gap.length + json.length;
		gap = /^\s*(?:[,;]\s*)?(?=\{)/.exec(text.slice(span.length))?.[0];
	}
	return span;
};

const jsonArguments: BodyParser = (text, name) => {
	const json = leadingJson(text);
	return {length: json.length, calls: [createCall(name, json)]};
};

function parsedCall(name: string, json: string, length: number): CallSpan {
	try {
		return {length, calls: [createCall(name, parseModelJson(json))]};
	} catch (error) {
		throw new Error(`its arguments are invalid: ${messageOf(error)}`);
	}
}

const gemmaQuote = '<|"|>';

/** `{path:<|"|>a.ts<|"|>,limit:5}`: bare keys, and raw strings between special quotes. */
const gemmaArguments: BodyParser = (text, name) => {
	let [json, depth, copied] = ['', 0, 0];
	const token = /<\|"\|>|[{}]/g;
	for (let found = token.exec(text); found; found = token.exec(text)) {
		if (found[0] === '{') depth++;
		if (found[0] === '}' && --depth === 0)
			return parsedCall(name, json + text.slice(copied, token.lastIndex), token.lastIndex);
		if (found[0] !== gemmaQuote) continue;
		const end = text.indexOf(gemmaQuote, token.lastIndex);
		if (end === -1) break;
		json += text.slice(copied, found.index) + JSON.stringify(text.slice(token.lastIndex, end));
		copied = token.lastIndex = end + gemmaQuote.length;
	}
	throw new Error(cutOff);
};

/** `path="a.ts", limit=5)`: keyword arguments whose values are literals. */
const pythonArguments: BodyParser = (text, name) => {
	let [json, quote, copied] = ['{', '', 0];
	for (let index = 0; index < text.length; index++) {
		const character = text.charAt(index);
		if (quote && character === '\\') index++;
		else if (character === quote) quote = '';
		else if (quote) continue;
		else if (character === '"' || character === "'") quote = character;
		else if (character === ')') return parsedCall(name, `${json}${text.slice(copied, index)}}`, index + 1);
		else if (character === '=') [json, copied] = [`${json}${text.slice(copied, index)}:`, index + 1];
	}
	throw new Error(cutOff);
};

type Tags = {
	/** Opens a value. Its group `key` is the argument's name, and a group `json` says that it is not a string. */
	value: RegExp;
	valueEnd: string;
	callStart: string;
	callEnd: string;
	/** Values stand on lines of their own. In other dialects, only one that starts with a line break does. */
	framed?: true;
};

/** Arguments as raw text between tags. The tool's schema gives them their types later. */
function taggedArguments({value, valueEnd, callStart, callEnd, framed}: Tags): BodyParser {
	const opening = new RegExp(`^\\s*${value.source}`);
	const next = `(?:${value.source.replace(/\(\?<\w+>/g, '(?:')}|${callEnd}|</tool_call>)`;
	// A closing tag may be left out, and one that nothing sensible follows is part of the value.
	const ending = new RegExp(`${valueEnd}(?=\\s*(?:${next}|${callStart}|<tool_call>|$))|(?<=\\n)(?=${next})`);
	const closing = new RegExp(`^\\s*(?:${callEnd}|(?=</?tool_call>|${callStart}))`);
	return (text, name) => {
		const args = new Map<string, unknown>();
		let rest = text;
		for (let found = opening.exec(rest); found; found = opening.exec(rest)) {
			const {key = '', json} = found.groups ?? {};
			rest = rest.slice(found[0].length);
			const end = ending.exec(rest);
			if (!end) throw new Error(cutOff);
			const raw = rest.slice(0, end.index);
			if (args.has(key) || raw.includes(callStart)) throw new Error('a value in it holds the tags of a call');
			const unframed = framed || /^\r?\n/.test(raw) ? raw.replace(/^\r?\n|\r?\n$/g, '') : raw;
			args.set(key, json ? (parseOrUndefined(raw) ?? unframed) : unframed);
			rest = rest.slice(end.index + end[0].length);
		}
		const closer = closing.exec(rest)?.[0];
		if (closer === undefined && (args.size === 0 || rest.trim())) throw new Error(cutOff);
		return {
			length: text.length - rest.length + (closer?.length ?? 0),
			calls: [createCall(name, Object.fromEntries(args))],
		};
	};
}

type Dialect = {
	/** What a call starts with. A marker that starts with a word counts only at the start of a line. */
	markers: string[];
	/** From the marker to the body. Its group, if it has one, is the tool's name. */
	opening: RegExp;
	parse: BodyParser;
};

const dialects: Record<string, Dialect> = {
	'Hermes, Qwen 2.5 and 3, SmolLM2': {
		markers: ['<tool_call>', '<function_call>'],
		opening: /^<\w+>\s*(?:```\w*\s*)?(?=[{[])/,
		parse: jsonCalls,
	},
	'Mistral Nemo, LM Studio, Llama 3': {
		markers: ['[TOOL_CALLS]', '[TOOL_REQUEST]', '<|python_tag|>'],
		opening: /^(?:\[TOOL_\w+\]|<\|python_tag\|>)\s*(?=\{|\[\s*\{)/,
		parse: jsonCalls,
	},
	'Llama 3 built-ins': {
		markers: ['<|python_tag|>'],
		opening: /^<\|python_tag\|>\s*([\w-]+)(?:\.call)?\(/,
		parse: pythonArguments,
	},
	'Llama 3 custom tools': {markers: ['<function='], opening: /^<function=([\w.-]+)>\s*(?=\{)/, parse: jsonArguments},
	'Qwen3-Coder, Qwen3.5': {
		markers: ['<tool_call>', '<function='],
		opening: /^(?:<tool_call>\s*)?<function=([\w.-]+)>/,
		parse: taggedArguments({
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
		parse: taggedArguments({
			value: /<arg_key>(?<key>[\w.-]+)<\/arg_key>\s*<arg_value>/,
			valueEnd: '</arg_value>',
			callStart: '<tool_call>',
			callEnd: '</tool_call>',
		}),
	},
	Devstral: {
		markers: ['[TOOL_CALLS]'],
		opening: /^\[TOOL_CALLS\]\s*([\w.-]+)(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?\s*(?=\{)/,
		parse: jsonArguments,
	},
	'DeepSeek R1 and V3.1': {
		markers: ['<｜tool▁call▁begin｜>'],
		opening: /^<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?([\w.-]+)(?:<｜tool▁sep｜>|\s*```\w*)?\s*(?=\{)/,
		parse: jsonArguments,
	},
	'DeepSeek V3.2 and V4': {
		markers: ['<｜DSML｜invoke'],
		opening: /^<｜DSML｜invoke name="([\w.-]+)">/,
		parse: taggedArguments({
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
		parse: jsonArguments,
	},
	'Kimi K2': {
		markers: ['<|tool_call_begin|>'],
		opening: /^<\|tool_call_begin\|>\s*(?:functions\.)?([\w.-]+)(?::\d+)?\s*<\|tool_call_argument_begin\|>\s*(?=\{)/,
		parse: jsonArguments,
	},
	'MiniMax M2': {
		markers: ['<invoke name="'],
		opening: /^<invoke name="([\w.-]+)">/,
		parse: taggedArguments({
			value: /<parameter name="(?<key>[\w.-]+)">/,
			valueEnd: '</parameter>',
			callStart: '<invoke name=',
			callEnd: '</invoke>',
		}),
	},
	'Gemma 4': {markers: ['<|tool_call>'], opening: /^<\|tool_call>call:([\w.-]+)(?=\{)/, parse: gemmaArguments},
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
export function readMarkup(text: string): CallSpan {
	let name: string | undefined;
	try {
		for (const {opening, parse} of Object.values(dialects)) {
			const found = opening.exec(text);
			if (!found) continue;
			name = found[1];
			const {length, calls} = parse(text.slice(found[0].length), name ?? '');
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
