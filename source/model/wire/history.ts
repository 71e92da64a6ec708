import {isRecord} from '../../base/json.ts';
import {
	type AnswerMessage,
	type Call,
	fullText,
	type Image,
	type JsonSchema,
	type Message,
	type ToolSpec,
} from '../../base/messages.ts';
import {sha256} from '../../base/text.ts';
import type {WireFormat} from '../../settings/schema.ts';
import type {Quirks} from '../providers.ts';

export const dataUrl = ({mediaType, base64}: Image) => `data:${mediaType};base64,${base64}`;

/**
 * The transcript as a server will take it: no empty answers, no two user messages in a row, only `source`'s own
 * replay data, and call ids that are unique and match `validId`. A message's form never depends on later ones.
 */
export function historyFor(source: string, messages: readonly Message[], validId = /./): Message[] {
	const history: Message[] = [];
	const used = new Set<string>();
	const renamed = new Map<string, string>();

	function withValidId(call: Call, isOwn: boolean): Call {
		const keep = (isOwn || validId.test(call.id)) && !used.has(call.id);
		const id = keep ? call.id : sha256(`${used.size} ${call.id}`).slice(0, 9);
		used.add(id);
		renamed.set(call.id, id);
		return keep ? call : {...call, id};
	}

	for (const message of messages) {
		const last = history.at(-1);
		if (message.role === 'tool') history.push({...message, callId: renamed.get(message.callId) ?? message.callId});
		else if (message.role === 'assistant') {
			if (!message.text.trim() && message.calls.length === 0) continue;
			const replay = message.replay?.source === source ? message.replay : undefined;
			const ownIds = isRecord(replay?.data) && Array.isArray(replay.data.ownIds) ? replay.data.ownIds : [];
			history.push({...message, replay, calls: message.calls.map(call => withValidId(call, ownIds.includes(call.id)))});
		} else if (last?.role === 'user') {
			const images = [...(last.images ?? []), ...(message.images ?? [])];
			history[history.length - 1] = {role: 'user', text: `${fullText(last)}\n\n${fullText(message)}`, images};
		} else history.push(message);
	}
	return history;
}

/** Under these keywords, keys are names that the schema's author chose. */
const nameMaps = new Set(['properties', 'patternProperties', '$defs', 'definitions']);
const literals = new Set(['enum', 'const', 'default', 'examples']);

/** One schema that a server dislikes fails the whole request. */
function acceptable(schema: unknown, drop: string[]): unknown {
	if (Array.isArray(schema)) return schema.map(item => acceptable(item, drop));
	if (!isRecord(schema)) return schema;
	const result: Record<string, unknown> = {};
	for (const [keyword, value] of Object.entries(schema)) {
		if (drop.includes(keyword)) {
			if (keyword === 'const') result.enum = [value];
		} else if (nameMaps.has(keyword) && isRecord(value)) {
			result[keyword] = Object.fromEntries(
				Object.entries(value).map(([name, inner]) => [name, acceptable(inner, drop)]),
			);
		} else result[keyword] = literals.has(keyword) ? value : acceptable(value, drop);
	}
	if (result.type === 'array') result.items ??= {};
	if (result.type === 'object') result.properties ??= {};
	return result;
}

/** No server takes alternatives at the root, so their properties are offered side by side. The executor still validates. */
function flatRoot({oneOf, anyOf, allOf, ...root}: JsonSchema): JsonSchema {
	const branches = [oneOf, anyOf, allOf].flat().filter(isRecord);
	return {
		...root,
		type: 'object',
		properties: Object.assign({}, ...branches.map(branch => branch.properties), root.properties),
	};
}

/** `undefined` for none, as an empty list is refused. */
export function functionsOf(tools: ToolSpec[], {dropFromSchemas = []}: Quirks): ToolSpec[] | undefined {
	if (tools.length === 0) return undefined;
	return tools.map(({name, description, parameters}) => ({
		name,
		description,
		parameters: acceptable(flatRoot(parameters), dropFromSchemas) as JsonSchema,
	}));
}

/** A part of an answer. `sealed` is reasoning in the provider's own form, which must go back unchanged and in its place. */
export type Piece<Held = Call> = {sealed: object} | {text: string; phase?: string} | {call: Held};

/** As saved: a call only marks its place, since the message has the call itself. */
export type Layout = Piece<true>[];

export const validBlockId = /^[\w-]{1,64}$/;

/** The replay data for an answer, if its text and calls alone would lose something. */
export function replayOf(wire: WireFormat, layout: Layout): object | undefined {
	return layout.some(piece => 'sealed' in piece || ('text' in piece && piece.phase)) ? {[wire]: layout} : undefined;
}

export function piecesOf(wire: WireFormat, {text, calls, replay}: AnswerMessage): Piece[] {
	const layout = (replay?.data as Record<string, Layout> | undefined)?.[wire] ?? [];
	const waiting = calls.map(call => ({call}));
	// Calls that were written as text have left the text, and have no place in the layout.
	const intact = layout.length > 0 && layout.filter(piece => 'call' in piece).length === calls.length;
	const pieces = intact
		? layout.flatMap((piece): Piece[] => ('call' in piece ? waiting.splice(0, 1) : [piece]))
		: [...layout.filter(piece => 'sealed' in piece), {text}, ...waiting];
	while ('sealed' in (pieces.at(-1) ?? {})) pieces.pop();
	return pieces.filter(piece => !('text' in piece) || piece.text.trim());
}
