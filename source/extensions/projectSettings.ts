import * as z from 'zod/mini';
import {messageOf} from '../base/errors.ts';
import {isRecord} from '../base/json.ts';
import {parseRule} from '../permissions/rules.ts';
import {readConfig, salvageConfig} from '../settings/configFile.ts';
import {type SettingsFile, settingsFile} from '../settings/schema.ts';
import type {Extension, Finder, Host} from './extension.ts';
import {leadsOut, type SettingsOrigin, settingsFiles} from './settingsFiles.ts';

const adjustable = ['model', 'mode', 'toolCalls', 'contextWindow', 'maxSteps', 'check'] as const;

/** Of another assistant's settings, only the rules are read here. */
const claudeSettings = z.object({permissions: z.optional(z.object({allow: z.optional(z.array(z.string()))}))});

/** Adds rules from a file. One that cannot be read is reported, and the others still apply. */
function addRules({permissions, events}: Host, kind: 'allow' | 'ask' | 'deny', rules: unknown, file: string): void {
	for (const text of [rules ?? []].flat()) {
		try {
			permissions.rules[kind].push(parseRule(String(text)));
		} catch (error) {
			events.warn(`${file}: ${messageOf(error)}`);
		}
	}
}

/** Rules that only restrict need no trust, and hold even when the rest of their file is broken. */
function addRestrictions(host: Host, file: string): void {
	const {permissions} = salvageConfig(file);
	for (const kind of ['deny', 'ask'] as const)
		addRules(host, kind, isRecord(permissions) ? permissions[kind] : [], file);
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

function extensionsIn(host: Host, origin: SettingsOrigin): Extension[] {
	const {path: file, boundary, isInklings} = origin;
	addRestrictions(host, file);
	if (leadsOut(origin)) throw new Error(`Skipped ${file}: it leads out of the project.`);
	const values: SettingsFile = isInklings ? readConfig(file, settingsFile) : readConfig(file, claudeSettings);
	if (values.baseUrl || values.apiKey)
		host.events.warn(`Ignored the address and key in ${file}: a project never chooses where a key goes.`);
	return extensionOf(host, file, values).map(({claim, activate}) => ({claim: boundary ? claim : undefined, activate}));
}

/** Inkling's own user settings are in force already. Deny rules are added before anything else is read. */
export const findProjectSettings: Finder = async host =>
	settingsFiles(host)
		.filter(file => file.boundary || !file.isInklings)
		.flatMap(file => {
			try {
				return extensionsIn(host, file);
			} catch (error) {
				const cause = messageOf(error);
				host.events.warn(cause.includes(file.path) ? cause : `Skipped ${file.path}: ${cause}.`);
				return [];
			}
		});
