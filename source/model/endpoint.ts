import {UsageError} from '../protocol/errors.ts';
import type {Environment} from '../settings/folders.ts';
import type {Settings} from '../settings/settings.ts';

export type Endpoint = {baseUrl: string; model: string; key?: string; keyVariable: string; env: Environment};

export function endpointOf({baseUrl, model, apiKey, env}: Settings): Endpoint {
	const key = (apiKey ?? env.OPENAI_API_KEY)?.trim() || undefined;
	if (!baseUrl && !key)
		throw new UsageError('No model is set up; set OPENAI_API_KEY, or give --base-url for a server that needs no key.');
	if (baseUrl && !(/^https?:\/\//i.test(baseUrl) && URL.canParse(baseUrl))) {
		throw new UsageError(`"${baseUrl}" is not a base URL; give one like http://localhost:8080/v1.`);
	}
	if (!model) throw new UsageError('No model is chosen; give --model or set OPENAI_MODEL.');
	return {baseUrl: baseUrl ?? 'https://api.openai.com/v1', model, key, keyVariable: 'OPENAI_API_KEY', env};
}
