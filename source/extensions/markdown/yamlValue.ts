import {parseDocument} from 'yaml';

/** What follows a key's colon, with every scalar as a string. `undefined` if it is not valid YAML. */
export function yamlValue(source: string): string | string[] | undefined {
	const document = parseDocument(`value: ${source}`, {schema: 'failsafe'});
	if (document.errors.length > 0) return undefined;
	const {value} = document.toJS();
	return Array.isArray(value) ? value.map(String) : typeof value === 'string' ? value.trim() : '';
}
