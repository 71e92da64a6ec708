import * as z from 'zod/mini';
import type {ChatEvent} from '../protocol/events.ts';

/** What the model, the screen and the totals read of each event. Other fields pass unchecked. */
function eventSchema() {
	const [text, number] = [z.string(), z.number()];
	const ran = z.object({command: text});
	const images = z.optional(z.array(z.object({mediaType: text, base64: text})));
	const kept = z.optional(z.object({words: z.array(text), files: z.array(text)}));
	const user = z.object({
		role: z.literal('user'),
		text,
		context: z.optional(text),
		typed: z.optional(text),
		images,
		kept,
	});
	const calls = z.array(z.object({id: text, name: text, arguments: text}));
	const answer = z.object({role: z.literal('assistant'), text, calls, reasoning: z.optional(text)});
	const hunks = z.array(z.object({oldStart: number, newStart: number, lines: z.array(text)}));
	const result = z.object({
		role: z.literal('tool'),
		callId: text,
		name: text,
		title: text,
		text,
		display: z.optional(
			z.union([z.object({kind: text, text}), z.object({kind: z.literal('diff'), file: text, hunks})]),
		),
		changed: z.optional(z.array(text)),
		ran: z.optional(ran),
		saw: z.optional(z.object({path: text})),
	});
	const usage = z.object({input: number, output: number, cached: number, cost: z.optional(number)});
	return z.discriminatedUnion('type', [
		z.object({type: z.literal('turn_start'), id: text}),
		z.object({type: z.literal('user'), message: user}),
		z.object({type: z.literal('answer'), message: answer}),
		z.object({type: z.literal('tool_result'), message: result}),
		z.object({type: z.literal('usage'), usage}),
		z.object({type: z.literal('compacted'), messages: z.array(z.discriminatedUnion('role', [user, answer, result]))}),
		z.object({type: z.literal('rewound'), turnId: text}),
		z.object({type: z.literal('receipt'), files: z.array(text), commands: z.array(ran)}),
		z.object({type: z.literal('turn_end'), error: z.optional(text)}),
	]);
}

// Built on first use, since a new conversation reads nothing.
let schema: ReturnType<typeof eventSchema> | undefined;

export function isSavedEvent(value: unknown): value is ChatEvent {
	schema ??= eventSchema();
	return schema.safeParse(value).success;
}
