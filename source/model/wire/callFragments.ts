import {parseOrUndefined} from '../../protocol/json.ts';
import {type Call, newId} from '../../protocol/messages.ts';

export type CallFragment = {
	index?: number | null;
	id?: string | null;
	function?: {name?: string | null; arguments?: unknown};
	extra_content?: unknown;
};

type Draft = {id?: string; name: string; arguments: string; extra?: unknown};

/** Joins streamed pieces into calls, whichever of `index`, `id` and `name` a server omits or repeats. */
export class CallFragments {
	readonly #drafts: Draft[] = [];
	readonly #byIndex = new Map<number, Draft>();

	add(fragment: CallFragment): void {
		const id = fragment.id && fragment.id !== 'null' ? fragment.id : undefined;
		const name = fragment.function?.name ?? '';
		const given = fragment.function?.arguments ?? '';
		const piece = typeof given === 'string' ? given : JSON.stringify(given);
		const draft = this.#draftFor(fragment.index ?? undefined, id, name, piece);
		draft.id ??= id;
		draft.extra ??= fragment.extra_content;
		// A name may be sent again whole, or in pieces.
		draft.name = name.startsWith(draft.name) ? name : draft.name + name;
		draft.arguments += piece;
	}

	finish(): Array<Call & {extra?: unknown}> {
		const used = new Set<string>();
		return this.#drafts
			.filter(draft => draft.name || draft.arguments)
			.map(draft => {
				const id = draft.id && !used.has(draft.id) ? draft.id : newId();
				used.add(id);
				return {...draft, id, name: draft.name.split('<')[0]?.trim() || 'unnamed'};
			});
	}

	#draftFor(index: number | undefined, id: string | undefined, name: string, piece: string): Draft {
		const open =
			index === undefined
				? ((id ? this.#drafts.find(draft => draft.id === id) : undefined) ?? this.#drafts.at(-1))
				: this.#byIndex.get(index);
		const hasNewId = id && open?.id && id !== open.id && name;
		const startsOver = name && piece.startsWith('{') && open && isComplete(open.arguments);
		if (open && !hasNewId && !startsOver) return open;
		const draft: Draft = {name: '', arguments: ''};
		this.#drafts.push(draft);
		if (index !== undefined) this.#byIndex.set(index, draft);
		return draft;
	}
}

const isComplete = (json: string) => json.endsWith('}') && parseOrUndefined(json) !== undefined;
