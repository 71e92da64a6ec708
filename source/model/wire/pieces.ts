import type {AnswerMessage, Call} from '../../protocol/messages.ts';
import type {WireFormat} from '../../settings/schema.ts';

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
