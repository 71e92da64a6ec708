import type {Mode} from '../settings/schema.ts';

export function systemPrompt({
	project,
	mode,
	additions = [],
}: {
	project: string;
	mode: Mode;
	additions?: string[];
}): string {
	const parts = [
		`You are Inkling, a coding assistant working in ${project} on ${process.platform}. ` +
			'Use the tools to look at and change files. Read before you edit, change only what the task needs, and answer briefly.',
		mode === 'plan' && 'This is plan mode: investigate and propose, but change nothing.',
		...additions,
	];
	return parts.filter(Boolean).join('\n\n');
}
