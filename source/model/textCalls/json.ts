import {messageOf} from '../../base/errors.ts';
import {CutOffJson, endOfJson, isRecord, parseModelJson} from '../../base/json.ts';
import {type Call, newId} from '../../base/messages.ts';

/** Says whether a name, as a model wrote it, is a tool. */
export type IsTool = (name: string) => boolean;

/** So many characters of an answer, and the calls in them. */
export type CallSpan = {length: number; calls: Call[]};

export function createCall(name: string, args: unknown): Call {
	return {id: newId(), name, arguments: typeof args === 'string' ? args : JSON.stringify(args ?? {})};
}

export function brokenCall(name: string, cause: string): Call {
	return {...createCall(name, {}), problem: `This call was not run, because ${cause}. Send it again, whole and valid.`};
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
	return createCall(String(name), isWrapped ? rest[wrapper] : rest);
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

/** With no calls, `length` is how far the text is known to be something else. `undefined` is: not yet known. */
type Found = CallSpan | undefined;

const opening = /^[ \t]*(?:(`{3,}|~{3,})[ \t]{0,9}(?:json[c5]?|tool_calls?|tool_code|action)?\s*)?(?=\{|\[\s*\{)/i;
const couldOpen = /^[ \t]*(?:`{1,2}|~{1,2}|(?:`{3,}|~{3,})[ \t]{0,9}\w{0,10}\s*(?:\[\s*)?|\[\s*)?$/;
const callKey = /\b(?:action|arguments|parameters|args)["']?\s*:/;
/** Some servers take a call's opening tag, and leave the rest. */
const endToken = '(?:</tool_call>|<\\|eo[tm]_id\\|>)';
const bareCloser = new RegExp(`^[ \\t\\r,;]*(?:${endToken}[ \\t\\r]*)?(?:\\n|$)`);
const gap = new RegExp(`^\\s*(?:${endToken}\\s*)?`);

const plain = (length = 0): CallSpan => ({length, calls: []});

/** A taught model that calls an unknown tool, with a tool's kind of arguments, is told so. */
function callsIn(json: string, isTool: IsTool, taught: boolean): Call[] | undefined {
	const isAttempt = (call: Call) => /^\{"(file|path|command)":/.test(call.arguments) && callKey.test(json);
	return callsInJson(json, call => isTool(call.name) || (taught && isAttempt(call)));
}

function jsonAt(text: string, isFinal: boolean, read: (json: string) => Call[] | undefined): Found {
	const found = opening.exec(text);
	if (!found) return !isFinal && couldOpen.test(text) ? undefined : plain();
	const [{length: start}, fence] = found;
	const closer = fence
		? new RegExp(`^(?:\\s*${fence}${fence[0]}*[ \\t]*(?:\\r?\\n|$)|[ \\t\\r]*\\n\\s*${fence}${fence[0]}*[ \\t]+)`)
		: bareCloser;
	const calls: Call[] = [];
	// Several objects may stand in a row, on one line or in one fence.
	for (let from = start; ; ) {
		const end = endOfJson(text, from);
		const after = end === -1 ? '' : text.slice(end);
		const closing = closer.exec(after)?.[0];
		if (!isFinal && !closing?.endsWith('\n') && !after.trimStart().includes('\n')) return undefined;
		const latest = read(text.slice(from, end === -1 ? undefined : end));
		if (!latest) return plain(end === -1 ? text.length : end);
		const upTo = (length: number, last = latest) => ({length, calls: [...calls, ...last]});
		if (end === -1 || (fence && !after.trim())) return upTo(text.length);
		if (closing !== undefined) return upTo(end + closing.length);
		if (/^\s*(?:[,;]\s*)?\{/.test(after)) {
			for (const call of latest) calls.push(call);
			from = text.indexOf('{', end);
			continue;
		}
		const runsOn = /^\s*["'}\]]/.test(after) || /["'}]$/.test(after.split('\n', 1)[0]?.trimEnd() ?? '');
		if (!fence && !runsOn && !latest[0]?.problem) return plain(end);
		// What follows belongs to the call, so a quote inside it ended the object too soon.
		return isFinal ? upTo(text.length, read(text.slice(from))) : undefined;
	}
}

/** Calls as JSON with no markup, bare or fenced. Unless the model was taught that form, they must be all of `text`. */
export function readBareJson(text: string, isFinal: boolean, isTool: IsTool, taught: boolean): Found {
	const read = (json: string) => callsIn(json, isTool, taught);
	if (taught) return jsonAt(text, isFinal, read);
	const calls: Call[] = [];
	let rest = text;
	do {
		const next = jsonAt(rest, isFinal, read);
		if (!next) return undefined;
		if (next.calls.length === 0) return isFinal || calls.length === 0 ? plain() : undefined;
		for (const call of next.calls) calls.push(call);
		rest = rest.slice(next.length).replace(gap, '');
	} while (rest);
	return isFinal ? {length: text.length, calls} : undefined;
}
