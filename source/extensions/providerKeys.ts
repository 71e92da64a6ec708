import {keyVariables} from '../model/providers.ts';
import type {Settings} from '../settings/settings.ts';

const secretName = /KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i;

/** Tells whether a variable is a model provider's key, or holds a copy of one. */
export function providerKeyTest({env, apiKey}: Settings): (name: string, value?: string) => boolean {
	const keys = [apiKey, ...keyVariables.map(name => env[name])]
		.map(key => key?.trim() ?? '')
		// Local servers are given stand-ins such as `x` or `ollama`, which occur in other values by chance.
		.filter(key => key.length >= 8);
	return (name, value) => keyVariables.includes(name) || keys.some(key => value?.includes(key));
}

/** Blanks for all that a project's program must not inherit. It can ask by name for a secret of its own. */
export function withheldVariables(settings: Settings): Record<string, string> {
	const isProviderKey = providerKeyTest(settings);
	const withheld = Object.entries(settings.env).filter(
		([name, value]) => secretName.test(name) || isProviderKey(name, value),
	);
	return Object.fromEntries(withheld.map(([name]) => [name, '']));
}
