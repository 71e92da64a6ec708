// Which values, of those that variables and credential files hold, are secrets.
import {parseEnv} from 'node:util';
import {isEnvName} from './places.ts';

/** Wherever `lead` and then `value` appear, `value` is masked as `name`. */
export type KnownSecret = {name: string; value: string; lead?: string};

const secretName =
	/(secret|pass(word|wd|phrase)|(^|[_.-])(pass|pw|pat|auth)|(?<!^|^old)pwd|token|salt|(api|secret|private|access)[_-]?key)$/i;
/** In a name's words, joined by `_`. */
const secretWord =
	/(secrets?|pass(words?|wd|phrase)|(^|_)(pass|pwd?|pat)|token|salt|cookie|credentials?|(api|private|access|account|signing|encryption|master)_?key)(?=_|$)/g;
/** After a secret's name, such a word makes it the name of a setting. */
const settingWord =
	/(^|_)(ur[il]|endpoint|host|domain|port|server|region|file(name)?|path|dir|id|name|arn|user(name)?|email|from|type|kind|mode|method|format|header|prefix|suffix|field|param|label|message|pattern|re(gexp?)?|chars|length|len|size|min|max|count|limit|rounds|ttl|age|timeout|lifetime|expir[a-z]*|policy|algo(rithm)?|hashers?|encoder|provider|backend|driver|engine|store|manager|helper|command|cmd|issuer|audience|scopes?|enabled?|required|secure|same_?site|version|model)(_|$)/;
const secretHint = /key|token|secret|pass|auth|credential|cookie|webhook|dsn/i;
const loginName = /login|auth|cred|account|user/i;
const publicName = /(sha\d*|hash|commit|rev(ision)?|digest|checksum|fingerprint|version|^gpg_keys?)$/i;
const placeholder =
	/^(your|example|<|\[|\$\{|\$[A-Z_]+$|\$[a-z_]+$|\$\(|[#%]?\{|%\w+%$|%s$|%\(|\*+$)|change[-_ ]?(me|this)|placeholder|\.\.\.|^(.)\3+$/i;
const stockValue =
	/^((my|db|test|some|the)?[-_]?(pass(word|wd|phrase)?|pwd?|secret|token|key)|postgres|mysql|redis|root|admin|guest|user|test(ing)?|dev|dummy|foo|bar|baz|true|false|null|none|undefined|default|required|string|.{0,3})$/i;
const url = /^[a-z][a-z\d+.:-]{0,30}:\/\/(?:([^/:@]*)(?::([^/]*))?@)?[^/?#]*(.*)$/i;

const wordsOf = (name: string) =>
	name
		.replace(/([a-z])([A-Z])/g, '$1_$2')
		.replace(/[^a-z]+/gi, '_')
		.toLowerCase();

/** As in `DB_PASS_PROD`, but not `TOKEN_URL`. */
function holdsSecretWord(name: string): boolean {
	const words = wordsOf(name);
	const last = [...words.matchAll(secretWord)].at(-1);
	return !!last && !/^(old_?)?pwd$/.test(words) && !settingWord.test(words.slice(last.index + last[0].length));
}

const isQuantity = (value: string) => /^[\d.,_]{1,15} ?[a-z]{0,7}$/i.test(value);

export const isSecretVariable = (name: string, value: string): boolean =>
	secretName.test(name) || (holdsSecretWord(name) && !isQuantity(value));

/** Stands where a password would, but gives nothing away. */
export const isStandIn = (value: string): boolean => placeholder.test(value) || stockValue.test(value);

const mixesDigits = (text: string) => /\d/.test(text) && /[a-z]/i.test(text);

export const mixesCase = (text: string): boolean => /[a-z]/.test(text) && /[A-Z]/.test(text);

/** Has a long unbroken stretch that no word or identifier would. */
export function looksRandom(text: string): boolean {
	return (text.match(/[a-z\d+]{16,}/gi) ?? []).some(run => {
		const changes = run.match(/[a-z][A-Z]|[a-zA-Z]\d|\d[a-zA-Z]|\d{8}/g)?.length ?? 0;
		return changes >= (/\d/.test(run) ? 3 : run.length / 5 + 1);
	});
}

/** Unlike a word, a number or a piece of a hash, it would not turn up in other text by chance. */
export function isDistinctive(value: string): boolean {
	if (value.length >= 16) return true;
	if (value.length < 6 || /^[\da-f]{0,11}$/.test(value)) return false;
	return mixesDigits(value) || /[!#$%&*+=?@^~]/.test(value);
}

function isPath(value: string): boolean {
	const isBase64 = /^[a-z\d+/=]+$/i.test(value) && looksRandom(value) && mixesCase(value);
	return (/^(~|\.{1,2})?\//.test(value) && !isBase64) || /\.(json|pem|key|txt|ya?ml)$/.test(value);
}

/** Chosen as people choose passwords, and so unlike a host, an address, a version, a colour or a model's name. */
function looksLikePassword(value: string): boolean {
	if (!isDistinctive(value) || /\s|\$[{(A-Z_]{2}|@[\w-]+\.\w|^#[\da-f]+$|^[\^~<>=@*]|\*[./]|[/\\]/i.test(value))
		return false;
	if (/[!#$%&*?@^]/.test(value)) return mixesDigits(value) || mixesCase(value);
	return /^[a-z\d]{8,}$/i.test(value) && mixesCase(value) && mixesDigits(value);
}

/** A name and its value. `lead` is the text from the one to the other, as it was written. */
type Entry = {name: string; value: string; lead?: string};

/** Of a connection string, such as `Server=db;Password=…` or `host=db password=…`, or of a login, `bob:…`. */
function fieldsOf({name, value}: Entry): Entry[] {
	const password = loginName.test(name) ? /^[\w.@-]+:(?!\/)(\S+)$/.exec(value)?.[1] : undefined;
	if (password && looksLikePassword(password)) return [{name: 'password', value: password}];
	const fields = value.split(value.includes(';') ? ';' : /[\s,]/);
	if (fields.length === 1) return [];
	return fields.flatMap(field => {
		const [, key, , text] = /^([a-z][\w .]{0,40})=(["']?)([^=].*)\2$/i.exec(field.trim()) ?? [];
		return key && text ? {name: key, value: text} : [];
	});
}

/** The parts of a value that are worth hiding. None spans a line. */
function secretsIn(entry: Entry, isDotenv = false): KnownSecret[] {
	return [...secretsInValue(entry, isDotenv), ...fieldsOf(entry).flatMap(field => secretsInValue(field, false))];
}

/**
 * In a `.env` file anything random or like a password is a secret; elsewhere that would take in hashes and ids, so it
 * needs a telling name, or the look of a generated key.
 */
function secretsInValue({name, value, lead}: Entry, isDotenv: boolean): KnownSecret[] {
	const isHinted = secretHint.test(name) && !/^gpg_|(name|arn|file|path|dir)$/i.test(name);
	const isRandom = (part: string) =>
		looksRandom(part) &&
		(isHinted || (!publicName.test(name) && (isDotenv || (/^[\w+/=-]+$/.test(part) && mixesCase(part)))));
	const everywhere = (parts: string[]) => parts.map(part => ({name, value: part}));
	if (/\n|\\n/.test(value)) return everywhere(value.split(/\r?\n|\\n/).filter(isRandom));
	const address = url.exec(value);
	if (address) {
		const [, user = '', password = '', rest = ''] = address;
		const isStrong = isDistinctive(password) && !isStandIn(password);
		return everywhere([...(isStrong ? [password] : []), ...[user, ...rest.split(/[/?&=#;]/)].filter(isRandom)]);
	}
	if (isStandIn(value) || isPath(value)) return [];
	const isNamed = isSecretVariable(name, value);
	if (isNamed ? isDistinctive(value) : isHinted && value.length >= 16 && mixesDigits(value)) return [{name, value}];
	if (isRandom(value)) return [{name, value}];
	const isSetting = publicName.test(name) || settingWord.test(wordsOf(name).split('_').at(-1) ?? '');
	if (isDotenv && !isSetting && looksLikePassword(value)) return [{name, value}];
	// A password that is a plain word is masked only after its name, so that the word stays readable.
	return isNamed ? [`${name}=`, lead ?? `${name}=`].map(each => ({name, value, lead: each})) : [];
}

export function secretsInEnvironment(env: Record<string, string | undefined>): KnownSecret[] {
	return Object.entries(env).flatMap(([name, value = '']) => secretsIn({name, value: value.trim()}));
}

const quotedOr = (bare: string) => String.raw`(?:"(?<double>(?:[^"\\\n]|\\.){0,8192})"|'(?<single>[^'\n]*)'|${bare})`;
const word = quotedOr(String.raw`(?<bare>[^\s"'{[][^\s]*)`);

/** `name = value` and `name: value`, which covers shell, INI, TOML, YAML and JSON; then XML's elements. */
const assignment = new RegExp(String.raw`(?<![\w.-])(?<name>[\w.-]{1,100})["']?[ \t]*[:=][ \t]*(?!//)${word}`, 'g');
const element = /<(?<name>\w{1,100})>(?<bare>[^<\n]+)(?=<\/)/g;
const netrcField = new RegExp(String.raw`\b(?<name>password)[ \t]+${word}`, 'g');
const pgpassLine = /^(?:[^:\n]*:){4}(?<bare>.+)/gm;
const loneValue = /^(?<bare>[a-z][a-z\d+]{0,30}:\/\/\S+|[\w+/=.-]{16,})$/gim;

function entriesBy(pattern: RegExp, text: string, fallbackName: string): Entry[] {
	return Array.from(text.matchAll(pattern), ({0: whole, groups = {}}) => {
		const {name = fallbackName, double, single, bare} = groups;
		const value = bare ?? double ?? single ?? '';
		return {name, value, lead: whole.slice(0, whole.length - value.length - (bare ? 0 : 1))};
	});
}

function dotenvEntries(text: string): Entry[] {
	// Node 20 would take indentation, or a line of spaces, as part of the next name.
	const parsed = Object.entries(parseEnv(text.replace(/^[ \t]+/gm, '')));
	// Loaders differ on whether `#` ends a value, and a key that was commented out often still works.
	const written = entriesBy(assignment, text, '').filter(({lead}) => lead?.includes('='));
	return [...written, ...parsed.map(([name, value = '']) => ({name: name.split(/\s/).at(-1) ?? '', value}))];
}

/** `fileName` says how to read `text`. */
export function secretsInFile(fileName: string, text: string): KnownSecret[] {
	if (isEnvName(fileName)) return dotenvEntries(text).flatMap(entry => secretsIn(entry, true));
	// These are masked by their shape.
	if (/^\s*-----BEGIN /.test(text)) return [];
	const entries = [
		...entriesBy(assignment, text, ''),
		...(fileName.endsWith('.xml') ? entriesBy(element, text, '') : []),
		...(fileName.endsWith('netrc') ? entriesBy(netrcField, text, '') : []),
		...(fileName === '.pgpass' ? entriesBy(pgpassLine, text, 'password') : []),
		...(/(key|token|credentials)$/.test(fileName) ? entriesBy(loneValue, text, 'key') : []),
	];
	return entries.flatMap(entry => secretsIn(entry));
}
