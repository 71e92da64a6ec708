export type FrontMatter = Map<string, string | string[]>;

/** Much front matter in use is not valid YAML, such as `argument-hint: [a] [b]`. Such a value is taken as it stands. */
async function parseValue(source: string): Promise<string | string[]> {
	const plain = source.trim();
	if (!/^["'|>]|\n/.test(plain) && !/^\s*\n/.test(source)) return plain;
	return (await import('./yamlValue.ts')).yamlValue(source) ?? plain;
}

/** Splits a Markdown file into its body and those `wanted` fields that it has. */
export async function splitFrontMatter(text: string, wanted: string[]): Promise<{fields: FrontMatter; body: string}> {
	const fields: FrontMatter = new Map();
	const [first = '', ...lines] = text.trim().split('\n');
	if (first.trimEnd() !== '---') return {fields, body: text.trim()};
	const end = lines.findIndex(line => line.trimEnd() === '---');
	if (end === -1) throw new Error('its front matter has no closing ---');
	const header = lines.slice(0, end).filter(line => !line.startsWith('#'));
	for (const entry of header.join('\n').split(/\n(?=\w[\w-]* *:)/)) {
		const [, name = '', source = ''] = /^\s*([\w-]+) *:(.*)$/s.exec(entry) ?? [];
		const key = name.toLowerCase().replaceAll('_', '-');
		if (wanted.includes(key)) fields.set(key, await parseValue(source));
	}
	return {
		fields,
		body: lines
			.slice(end + 1)
			.join('\n')
			.trim(),
	};
}
