import {
	type AnyTool,
	assertAccepted,
	definitionOf,
	formatTutorial,
	isPackage,
	metadataOf,
	nameOf,
	type Params,
	type ToolMetadata,
	type ToolPackage,
} from './styles.ts';
import {maxResultLength, type ToolContext, type ToolDefinition} from './tool.ts';
import {openWorkspace} from './workspace.ts';

export type RegistryStats = {totalTools: number; categories: string[]; tags: string[]};

export type ToolEvents = {
	call: {name: string; params: unknown};
	result: {name: string; params: unknown; result: unknown};
	error: {name: string; params: unknown; error: unknown};
};

/** A registry, for those who only look. */
export type ToolLookup = Pick<ToolRegistry, 'has' | 'list' | 'search' | 'definition' | 'createScoped'>;

type Entry = {tool: AnyTool; metadata?: ToolMetadata; definition: ToolDefinition; from?: ToolPackage};

// What every provider accepts. One bad name would fail the whole request.
const validName = /^[\w-]{1,64}$/;

/** Every tool, of every style, by its unique name. */
export class ToolRegistry {
	readonly #entries = new Map<string, Entry>();
	readonly #packages = new Map<ToolPackage, {tutorial: string | null; unwatch?: () => void}>();
	readonly #listeners = new Set<{kind: keyof ToolEvents; listener(event: never): void}>();
	#parent?: ToolRegistry;

	register(name: string, tool: AnyTool, metadata?: ToolMetadata): void {
		this.#registerAll([{name, tool, metadata}]);
	}

	/** Registers all of them, or none. */
	registerMultiple(tools: Array<{name: string; tool: AnyTool; metadata?: ToolMetadata}>): void {
		this.#registerAll(tools);
	}

	/** Adds a tool that carries its own name, or all the tools of a package. */
	add(item: AnyTool | ToolPackage): this {
		if (!isPackage(item)) {
			this.register(nameOf(item), item);
			return this;
		}
		const join = (...tools: AnyTool[]) =>
			this.#registerAll(
				tools.map(tool => ({name: nameOf(tool), tool})),
				item,
			);
		const tutorial = item.tutorial();
		join(...item.tools());
		this.#packages.set(item, {tutorial, unwatch: item.watch?.(join)});
		return this;
	}

	/** Removes a tool by its name, or a package with all its tools. */
	unregister(item: string | ToolPackage): void {
		if (typeof item === 'string') return void this.#entries.delete(item);
		for (const [name, {from}] of this.#entries) if (from === item) this.#entries.delete(name);
		this.#packages.get(item)?.unwatch?.();
		this.#packages.delete(item);
	}

	clear({retainHooks = false} = {}): void {
		for (const {unwatch} of this.#packages.values()) unwatch?.();
		this.#entries.clear();
		this.#packages.clear();
		if (!retainHooks) this.#listeners.clear();
	}

	/** The very object that was registered. */
	get(name: string): AnyTool | undefined {
		return this.#entries.get(name)?.tool;
	}

	has(name: string): boolean {
		return this.#entries.has(name);
	}

	list(): string[] {
		return [...this.#entries.keys()];
	}

	definition(name: string): ToolDefinition | undefined {
		return this.#entries.get(name)?.definition;
	}

	definitions(): ToolDefinition[] {
		return Array.from(this.#entries.values(), entry => entry.definition);
	}

	getMetadata(name: string): ToolMetadata | undefined {
		return this.#entries.get(name)?.metadata;
	}

	getAllMetadata(): Map<string, ToolMetadata | undefined> {
		return new Map(Array.from(this.#entries, ([name, entry]) => [name, entry.metadata]));
	}

	/** Tools in the category, or with any of the tags. */
	search({category, tags = []}: {category?: string; tags?: string[]}): string[] {
		const matches = (tool: ToolDefinition) =>
			(category !== undefined && tool.category === category) || tags.some(tag => tool.tags?.includes(tag));
		return this.definitions()
			.filter(matches)
			.map(tool => tool.name);
	}

	hasCapability(requiredTools: string[]): boolean {
		return requiredTools.every(name => this.has(name));
	}

	getStats(): RegistryStats {
		const tools = this.definitions();
		return {
			totalTools: tools.length,
			categories: [...new Set(tools.flatMap(tool => tool.category ?? []))],
			tags: [...new Set(tools.flatMap(tool => tool.tags ?? []))],
		};
	}

	/** A registry of those named tools that exist. It shares their instances, and this one's listeners hear it. */
	createScoped(toolNames: string[]): ToolRegistry {
		const scoped = new ToolRegistry();
		scoped.#parent = this;
		for (const name of toolNames) {
			const entry = this.#entries.get(name);
			if (entry) scoped.#entries.set(name, entry);
		}
		for (const [toolPackage, {tutorial}] of this.#packages) scoped.#packages.set(toolPackage, {tutorial});
		return scoped;
	}

	/** Gives a promise only where the tool's own validator does. */
	validateParameters(name: string, params: Params): void | Promise<void> {
		const {tool, metadata, definition} = this.#entry(name);
		if (metadata?.parameters) return void definition.parse(params);
		const verdict = 'validate' in tool ? tool.validate?.(params) : true;
		return verdict instanceof Promise ? verdict.then(assertAccepted) : assertAccepted(verdict);
	}

	/** Calls a tool directly, as your own code would. For a model's calls use an executor, which checks permission. */
	// biome-ignore lint/suspicious/noExplicitAny: the caller knows what the tool it names returns
	async execute(name: string, params: Params = {}): Promise<any> {
		const {definition} = this.#entry(name);
		const workspace = openWorkspace();
		const context = {signal: new AbortController().signal, workspace, limit: maxResultLength, progress() {}};
		return this.invoke(definition, definition.parse(params), context);
	}

	/** Runs a tool on arguments that it has accepted, and tells the listeners. */
	async invoke(tool: ToolDefinition, params: unknown, context: ToolContext): Promise<unknown> {
		const {name} = tool;
		this.#emit('call', {name, params});
		let result: unknown;
		try {
			result = await tool.execute(params, context);
		} catch (error) {
			this.#emit('error', {name, params, error});
			throw error;
		}
		this.#emit('result', {name, params, result});
		return result;
	}

	/** Returns the function that removes the listener. */
	on<Kind extends keyof ToolEvents>(kind: Kind, listener: (event: ToolEvents[Kind]) => void): () => void {
		const entry = {kind, listener};
		this.#listeners.add(entry);
		return () => void this.#listeners.delete(entry);
	}

	/** The part of the system prompt that holds each package's tutorial, with the tools it applies to. */
	tutorials(): string {
		const sections = [...this.#packages].flatMap(([toolPackage, {tutorial}]) => {
			const names = tutorial ? this.list().filter(name => this.#entries.get(name)?.from === toolPackage) : [];
			return tutorial && names.length > 0 ? [formatTutorial(toolPackage, names, tutorial)] : [];
		});
		return sections.length > 0 ? ['tutorials', ...sections].join('\n') : '';
	}

	/** Tutorials are read once, so that the prompt stays cached. This reads them again. */
	rebuildTutorials(): void {
		for (const [toolPackage, state] of this.#packages) state.tutorial = toolPackage.tutorial();
	}

	#registerAll(tools: Array<{name: string; tool: AnyTool; metadata?: ToolMetadata}>, from?: ToolPackage): void {
		const batch = new Map<string, Entry>();
		for (const {name, tool, metadata: given} of tools) {
			if (!validName.test(name)) throw new Error(`Tool name '${name}' must be 1 to 64 letters, digits, _ or -.`);
			if (this.has(name) || batch.has(name)) throw new Error(`Tool '${name}' is already registered.`);
			if (typeof tool?.execute !== 'function') throw new Error(`Tool '${name}' must have an execute method.`);
			const metadata = given ?? metadataOf(tool);
			batch.set(name, {tool, metadata, from, definition: definitionOf(name, tool, metadata)});
		}
		for (const [name, entry] of batch) this.#entries.set(name, entry);
	}

	#entry(name: string): Entry {
		const entry = this.#entries.get(name);
		if (!entry) throw new Error(`Tool '${name}' not found.`);
		return entry;
	}

	#emit<Kind extends keyof ToolEvents>(kind: Kind, event: ToolEvents[Kind]): void {
		for (const each of this.#listeners) if (each.kind === kind) each.listener(event as never);
		if (this.#parent) this.#parent.#emit(kind, event);
	}
}
