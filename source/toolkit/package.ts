import {type AnyTool, metadataOf} from './styles.ts';

export function nameOf(tool: AnyTool): string {
	const name = metadataOf(tool)?.name;
	if (!name) throw new Error('A tool needs a name: give it a name field, or the @Tool decorator.');
	return name;
}

/** Tools that are registered together, and may come with advice on their use. */
export class ToolPackage {
	readonly #tools = new Map<string, AnyTool>();
	readonly #watchers = new Set<(tool: AnyTool) => void>();

	constructor(tools: AnyTool[] = []) {
		for (const tool of tools) this.add(tool);
	}

	tools(): AnyTool[] {
		return [...this.#tools.values()];
	}

	/** Text for the system prompt, or `null` for none. */
	tutorial(): string | null {
		return null;
	}

	/** How a registry learns of tools that are added later. Returns the function that stops it. */
	watch(watcher: (tool: AnyTool) => void): () => void {
		this.#watchers.add(watcher);
		return () => void this.#watchers.delete(watcher);
	}

	protected add(tool: AnyTool): void {
		const name = nameOf(tool);
		if (this.#tools.has(name)) throw new Error(`Tool '${name}' is already in this package.`);
		for (const watcher of this.#watchers) watcher(tool);
		this.#tools.set(name, tool);
	}
}

/** By shape, because a user's package may extend another copy of this class. */
export function isPackage(value: object): value is ToolPackage {
	return 'tutorial' in value && 'tools' in value && typeof value.tools === 'function';
}

export function formatTutorial(toolPackage: ToolPackage, toolNames: string[], tutorial: string): string {
	return [
		`    Tool Package ${toolPackage.constructor.name}`,
		'        Applicability',
		`            ${toolNames.join(', ')}`,
		'        Tutorial',
		tutorial.replace(/^(?=.)/gm, '            '),
	].join('\n');
}
