const namesSecret = /(secret|password|passwd|passphrase|_pass|pwd|token|salt|(api|secret|private|access)_?key)$/i;
const hintsSecret = /key|token|secret|pass|auth|credential/i;
const standIn = /^(your|<|\$\{?\w+\}?$)|change[-_ ]?(me|this)|placeholder|^(.)\3+$/i;
const filePath = /^(~|\.{1,2})?(\/[a-z_.][\w.@-]*)+\/?$|\.(json|pem|key|txt|ya?ml)$/;
const url = /^[a-z][a-z\d+.:-]{0,30}:\/\/(?:[^/:@]*:([^/]*)@)?[^/?#]*(.*)$/i;

const mixesDigits = (text: string) => /\d/.test(text) && /[a-z]/i.test(text);

/** Has a long unbroken stretch that no word or identifier would. */
function looksRandom(text: string): boolean {
	return (text.match(/[a-z\d+]{16,}/gi) ?? []).some(run => {
		const changes = run.match(/[a-z][A-Z]|[a-zA-Z]\d|\d[a-zA-Z]|\d{8}/g)?.length ?? 0;
		return changes >= (/\d/.test(run) ? 3 : run.length / 5 + 1);
	});
}

/** The parts of a variable's value that are worth hiding wherever they appear. None spans a line. */
export function secretParts(name: string, value: string): string[] {
	if (/\n|\\n/.test(value)) return value.split(/\r?\n|\\n/).filter(looksRandom);
	const address = url.exec(value);
	if (address) {
		const [, password = '', rest = ''] = address;
		const isStrong = password.length >= 16 || (password.length >= 10 && mixesDigits(password));
		const user = /\/\/([^/:@]+)[^/]*@/.exec(value)?.[1] ?? '';
		const tokens = [user, ...rest.split(/[/?&=#;]/)].filter(looksRandom);
		return isStrong && !standIn.test(password) ? [password, ...tokens] : tokens;
	}
	if (value.length < 12 || standIn.test(value)) return [];
	if (filePath.test(value)) return [];
	const isLong = value.length >= 16;
	const isNamed = namesSecret.test(name)
		? isLong || mixesDigits(value)
		: hintsSecret.test(name) && isLong && mixesDigits(value);
	return isNamed || looksRandom(value) ? [value] : [];
}
