import {UsageError} from '../../protocol/errors.ts';
import type {Events} from '../../protocol/events.ts';
import type {Settings} from '../../settings/settings.ts';
import type {Model} from '../model.ts';

/** A model run in this process. `spec` is what follows `local/`: a GGUF path, a Hugging Face name, or nothing. */
export function localModel(_spec: string, _settings: Settings, _events: Events): Model {
	throw new UsageError('In-process models are not available yet.');
}
