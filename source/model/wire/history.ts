import {isRecord, parseModelJson} from '../../protocol/json.ts';
import type {Call} from '../../protocol/messages.ts';

const parsed = new WeakMap<Call, Record<string, unknown>>();

/** A past call's arguments as an object. Some servers fail every later request over one that is malformed. */
export function argumentsOf(call: Call): Record<string, unknown> {
	let value: unknown = parsed.get(call);
	try {
		value ??= parseModelJson(call.arguments);
	} catch {
		// The call's result has already told the model what was wrong.
	}
	const args = isRecord(value) ? value : {};
	parsed.set(call, args);
	return args;
}
