import type {Settings} from '../settings/settings.ts';
import {endpointOf} from './endpoint.ts';
import type {Model} from './model.ts';

export function connect(settings: Settings): Model {
	return {
		name: settings.model ?? '',
		async stream(request, onDelta) {
			const {streamChatCompletions} = await import('./wire/chatCompletions.ts');
			return streamChatCompletions(endpointOf(settings), request, onDelta);
		},
	};
}
