import {existsSync} from 'node:fs';
import path from 'node:path';
import {parseRule} from '../permissions/rules.ts';
import {messageOf} from '../protocol/errors.ts';
import {isRecord} from '../protocol/json.ts';
import {readConfig, salvageConfig} from '../settings/configFile.ts';
import {type SettingsFile, settingsFile} from '../settings/schema.ts';
import type {Extension, Finder, Host} from './extension.ts';

const adjustable = ['model', 'mode', 'toolCalls', 'contextWindow', 'maxSteps', 'check'] as const;

/** Adds rules from a file. One that cannot be read is reported, and the others still apply. */
export function addRules(
	{permissions, events}: Host,
	kind: 'allow' | 'ask' | 'deny',
	rules: unknown,
	file: string,
): void {
	for (const text of Array.isArray(rules) ? rules : []) {
		try {
			permissions.rules[kind].push(parseRule(String(text)));
		} catch (error) {
			events.warn(`${file}: ${messageOf(error)}`);
		}
	}
}

/** Rules that only restrict need no trust, and hold even when the rest of their file is broken. */
export function addRestrictions(host: Host, file: string): void {
	const {permissions} = salvageConfig(file);
	for (const kind of ['deny', 'ask'] as const) addRules(host, kind, isRecord(permissions) && permissions[kind], file);
}

function extensionOf(host: Host, file: string, values: SettingsFile): Extension[] {
	const {settings, permissions} = host;
	const changes = Object.fromEntries(
		adjustable.flatMap(key => (values[key] === undefined ? [] : [[key, values[key]]])),
	);
	const allow = values.permissions?.allow ?? [];
	const summary = [
		...Object.entries(changes).map(([key, value]) => `set ${key}: ${value}`),
		...allow.map(rule => `allow ${rule}`),
	];
	const activate = () => {
		for (const key of settings.explicit) delete changes[key];
		Object.assign(settings, changes);
		if (changes.mode) permissions.mode = settings.mode;
		addRules(host, 'allow', allow, file);
	};
	return summary.length > 0 ? [{claim: {summary, fingerprint: JSON.stringify(summary)}, activate}] : [];
}

export const findProjectSettings: Finder = async host => {
	const file = path.join(host.settings.project, '.inkling', 'settings.json');
	if (!existsSync(file)) return [];
	addRestrictions(host, file);
	const values = readConfig(file, settingsFile);
	if (values.baseUrl || values.apiKey)
		host.events.warn(`Ignored the address and key in ${file}: a project never chooses where a key goes.`);
	return extensionOf(host, file, values);
};
