const ownSubjects = ['read', 'edit', 'delete', 'bash', 'search'];

/** Claude Code's names for what Inkling does under another. */
const synonyms = new Map([
	['write', 'edit'],
	['multiedit', 'edit'],
	['grep', 'search'],
	['glob', 'search'],
	['ls', 'search'],
]);

/** Claude Code's other tools. Settings that are shared with it name them, which is no mistake. */
const foreignTools = [
	...['webfetch', 'websearch', 'notebookedit', 'notebookread', 'task', 'agent', 'skill', 'slashcommand', 'lsp'],
	...['todowrite', 'todoread', 'taskcreate', 'taskget', 'tasklist', 'taskupdate', 'taskoutput', 'taskstop'],
	...['bashoutput', 'killshell', 'killbash', 'powershell', 'monitor', 'askuserquestion', 'toolsearch'],
	...['enterplanmode', 'exitplanmode', 'enterworktree', 'exitworktree', 'listmcpresourcestool', 'readmcpresourcetool'],
];

export const subjectOf = (name: string): string => synonyms.get(name) ?? name;

/** Any MCP name counts, since a server's tools are known only while it runs. */
export const isKnownSubject = (subject: string): boolean =>
	ownSubjects.includes(subject) || foreignTools.includes(subject) || subject.startsWith('mcp__');
