import {Events} from '../base/events.ts';
import type {Settings} from '../settings/settings.ts';
import type {Model} from './model.ts';

/** What follows `local/`, or `undefined` for a model that does not run in this process. */
export function localSpec({model = '', baseUrl, explicit}: Settings): string | undefined {
	// A base URL takes any id literally, but one that was merely saved gives way to `-m local`.
	if (baseUrl && (explicit.includes('baseUrl') || !explicit.includes('model'))) return undefined;
	return /^local(\/|$)/.test(model) ? model.slice('local/'.length) : undefined;
}

async function open(settings: Settings, events: Events, signal: AbortSignal): Promise<Model> {
	const spec = localSpec(settings);
	if (spec !== undefined) return (await import('./local/localModel.ts')).localModel(spec, settings, events);
	return (await import('./remote.ts')).remoteModel(settings, events, signal);
}

/** Reads `settings` at first use, not before, and again if that failed. Progress and notices go to `events`. */
export function connect(settings: Settings, events = new Events()): Model {
	let model: Model | undefined;
	let opening: Promise<unknown> = Promise.resolve();

	/** Callers take turns, so that one's interruption or failure is not another's. */
	function opened(signal: AbortSignal): Promise<Model> {
		const mine = opening.then(async () => {
			model ??= await open(settings, events, signal);
			return model;
		});
		opening = mine.catch(() => {});
		return mine;
	}

	return {
		get name() {
			return model?.name ?? settings.model ?? '';
		},
		get source() {
			return model?.source;
		},
		facts: async signal => (await opened(signal)).facts(signal),
		stream: async (request, onDelta) => (await opened(request.signal)).stream(request, onDelta),
	};
}
