import type {Events} from '../protocol/events.ts';
import type {Settings} from '../settings/settings.ts';
import {endpointOf} from './endpoint.ts';
import type {Model} from './model.ts';

/** Reads `settings` at first use, not before. Progress and notices go to `events`. */
export function connect(settings: Settings, _events?: Events): Model {
	const facts = {};
	return {
		facts: async () => facts,
		name: settings.model ?? '',
		async stream(request, onDelta) {
			const {streamChatCompletions} = await import('./wire/chatCompletions.ts');
			return streamChatCompletions(endpointOf(settings), request, onDelta);
		},
	};
}
