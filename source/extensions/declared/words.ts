import path from 'node:path';

const wrapper = /^(env|sudo|doas|exec|command|builtin|time|timeout|nice|nohup|xargs|npx|uv|busybox)$/;
/** Their first operand is code, or names it. */
const interpreter = /^((ba|da|z|k|fi)?sh|python[\d.]*|node|deno|bun|tsx|perl|ruby|php|lua|[gm]?awk|sed|jq|source|\.)$/;
/** Any operand may be code. */
const evaluator = /^(eval|trap|alias|let|ssh|su|watch|psql|mysql|sqlite3)$/;
const codeOption = /^(-[a-z]*[ce]|--eval|--command|--expression)$/;

/** Whether the word that follows `before` on a command line would be run, as far as well-known programs go. */
export function isCodePosition(before: string[]): boolean {
	const names = before.map(word => path.basename(word));
	if (names.every(name => wrapper.test(name))) return true;
	const runsCode = (name: string) => interpreter.test(name) || evaluator.test(name);
	const start = wrapper.test(names[0] ?? '') ? names.findIndex(runsCode) : 0;
	const program = names[start] ?? '';
	if (!interpreter.test(program)) return evaluator.test(program);
	const rest = before.slice(start + 1);
	return rest.every(word => word.startsWith('-')) || codeOption.test(rest.at(-1) ?? '');
}

/** `echo` aside, a program would take such a word as an option, and some options run commands or write files. */
export function assertOperand(word: string, before: string[]): void {
	if (/^-[^\d.\s]/.test(word) && !before.includes('--') && !/^(echo|printf)$/.test(before[0] ?? ''))
		throw new Error(`The argument "${word}" starts with a dash, so the program would read it as an option.`);
}
