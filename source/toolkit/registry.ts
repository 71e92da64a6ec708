import type {ToolDefinition} from './tool.ts';

export class ToolRegistry {
	readonly #tools = new Map<string, ToolDefinition>();

	add(...tools: ToolDefinition[]): this {
		for (const tool of tools) this.#tools.set(tool.name, tool);
		return this;
	}

	definition(name: string): ToolDefinition | undefined {
		return this.#tools.get(name);
	}

	definitions(): ToolDefinition[] {
		return [...this.#tools.values()];
	}

	list(): string[] {
		return [...this.#tools.keys()];
	}
}
