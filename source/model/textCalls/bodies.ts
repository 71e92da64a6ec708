import {messageOf} from '../../base/errors.ts';
import {CutOffJson, endOfJson, isRecord, parseModelJson, parseOrUndefined} from '../../base/json.ts';
import {type Call, newId} from '../../base/messages.ts';

/** Says whether a name, as a model wrote it, is a tool. */
export type IsTool = (name: string) => boolean;

/** So many characters of an answer, and the calls in them. */
export type Written = {length: number; calls: Call[]};

export function callOf(name: string, args: unknown): Call {
	return {id: newId(), name, arguments: typeof args === 'string' ? args : JSON.stringify(args ?? {})};
}

export function brokenCall(name: string, cause: string): Call {
	return {...callOf(name, {}), problem: `This call was not run, because ${cause}. Send it again, whole and valid.`};
}

const nameKeys = ['action', 'name', 'tool', 'tool_name', 'function'];
const argumentKeys = ['arguments', 'parameters', 'args', 'input', 'action_input'];

/** Reads `{"action": name, ...arguments}`, `{"name", "arguments"}` and OpenAI's `{"function": {...}}`. */
function readCall(value: unknown): Call | undefined {
	if (!isRecord(value)) return undefined;
	if (isRecord(value.function)) return readCall(value.function);
	const nameKey = nameKeys.find(key => typeof value[key] === 'string');
	if (!nameKey) return undefined;
	const {[nameKey]: name, ...rest} = value;
	const others = Object.keys(rest).filter(key => nameKey === 'action' || (key !== 'id' && key !== 'type'));
	const wrapper = others.length === 1 ? argumentKeys.find(key => key === others[0]) : undefined;
	const isWrapped = wrapper && (isRecord(rest[wrapper]) || nameKey !== 'action');
	// A description such as `{"name": "search", "version": "1.0"}` is not a call.
	if (!isWrapped && nameKey === 'name' && others.length > 0) return undefined;
	return callOf(String(name), isWrapped ? rest[wrapper] : rest);
}

const quotedName = /["']?(?:action|name|tool|tool_name)["']?\s*:\s*["']([\w.-]+)["']/g;

/** The tools that a piece of JSON names, even if it does not parse. */
export const namesIn = (json: string) => Array.from(json.matchAll(quotedName), ([, name = '']) => name);

/** The calls in a piece of JSON, or `undefined` if it is something else. A broken call is still a call. */
export function callsInJson(json: string, accepts: (call: Call) => boolean): Call[] | undefined {
	try {
		const value = parseModelJson(json);
		const list = isRecord(value) && Array.isArray(value.tool_calls) ? value.tool_calls : [value].flat();
		const calls = list.map(readCall);
		const accepted = calls.find(call => call && accepts(call));
		if (!accepted) return undefined;
		return calls.every(call => call !== undefined)
			? calls
			: [brokenCall(accepted.name, 'another entry in its list names no action')];
	} catch (error) {
		const cause = `its JSON is ${error instanceof CutOffJson ? 'incomplete' : 'invalid'}: ${messageOf(error)}`;
		const call = [...new Set(namesIn(json))].map(name => brokenCall(name, cause)).find(accepts);
		return call && [call];
	}
}

/** Reads what follows a call's opening, up to the end of the answer. It throws the reason if that is not a whole call. */
export type Body = (text: string, name: string) => Written;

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
export const jsonCalls: Body = text => {
	const written: Written = {length: 0, calls: []};
	for (let gap: string | undefined = ''; gap !== undefined; ) {
		const json = leadingJson(text.slice(written.length + gap.length));
		const calls = callsInJson(json, () => true);
		if (!calls) throw new Error('its JSON needs a "name" and "arguments"');
		for (const call of calls) written.calls.push(call);
		written.length += gap.length + json.length;
		gap = /^\s*(?:[,;]\s*)?(?=\{)/.exec(text.slice(written.length))?.[0];
	}
	return written;
};

export const jsonArguments: Body = (text, name) => {
	const json = leadingJson(text);
	return {length: json.length, calls: [callOf(name, json)]};
};

function parsedCall(name: string, json: string, length: number): Written {
	try {
		return {length, calls: [callOf(name, parseModelJson(json))]};
	} catch (error) {
		throw new Error(`its arguments are invalid: ${messageOf(error)}`);
	}
}

const gemmaQuote = '<|"|>';

/** `{path:<|"|>a.ts<|"|>,limit:5}`: bare keys, and raw strings between special quotes. */
export const gemmaArguments: Body = (text, name) => {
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
export const pythonArguments: Body = (text, name) => {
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
export function taggedArguments({value, valueEnd, callStart, callEnd, framed}: Tags): Body {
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
		return {length: text.length - rest.length + (closer?.length ?? 0), calls: [callOf(name, Object.fromEntries(args))]};
	};
}
