import {messageOf} from '../../protocol/errors.ts';
import {CutOffJson, isRecord, parseModelJson} from '../../protocol/json.ts';
import {type Call, newId} from '../../protocol/messages.ts';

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
